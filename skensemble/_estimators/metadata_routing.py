"""Metadata routing from an ensemble to its members."""

from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

# For each method of the bagger, it calls the first of these that a member has.
_CALLEES = {
    "fit": ("fit",),
    "decision_function": ("decision_function",),
    "predict": ("predict_proba", "predict"),
    "predict_proba": ("predict_proba", "predict"),
    "predict_log_proba": ("predict_log_proba", "predict_proba", "predict"),
}


def is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def requests_of(member: Any) -> Any:
    try:
        return get_routing_for_object(member)
    except NotImplementedError:  # as scikit-learn's AdaBoost answers
        return get_routing_for_object(None)


def member_router(owner: str, own: MetadataRequest, member: Any) -> MetadataRouter:
    """`own` is what the bagger asks for itself, and is completed here."""
    requests = requests_of(member)
    # The weights enter the draw. In scikit-learn it is the member that asks for them.
    takes_weights = _withdraw_weights(requests)
    if own.fit.requests["sample_weight"] is None:
        own.fit.add_request(param="sample_weight", alias=takes_weights)

    mapping = MethodMapping()
    for caller, callees in _CALLEES.items():
        for callee in [name for name in callees if hasattr(member, name)][:1]:
            mapping.add(caller=caller, callee=callee)
    router = MetadataRouter(owner=owner).add_self_request(own)
    return router.add(estimator=requests, method_mapping=mapping)


def _withdraw_weights(requests: Any) -> bool:
    """Stop `fit` from taking "sample_weight", and tell whether it did."""
    if isinstance(requests, MetadataRouter):
        return sum(_withdraw_weights(route.router) for _, route in requests) > 0
    if requests.fit.requests.get("sample_weight", False) not in (None, True):
        return False
    requests.fit.add_request(param="sample_weight", alias=False)
    return True


def request_groups(requests: Any, wanted: bool = True) -> Any:
    """Give `groups` to a member that takes them and has not said whether it wants them.

    What is nested in the member gets them only if it asks.
    """
    if isinstance(requests, MetadataRouter):
        for _, inner in requests:
            request_groups(inner.router, wanted=False)
    elif requests.fit.requests.get("groups", False) is None:
        requests.fit.add_request(param="groups", alias=wanted)
    return requests


def require_routing(owner: Any, caller: str, params: dict[str, Any]) -> None:
    if params and not is_routing():
        raise ValueError(
            f"Passing extra keyword arguments to {type(owner).__name__}.{caller} is "
            "only supported if enable_metadata_routing=True, which you can set using "
            f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
        )


def route(bagger: Any, caller: str, params: dict[str, Any]) -> tuple[str, Any]:
    """The members' method that serves `caller`, and its keyword arguments."""
    require_routing(bagger, caller, params)
    ((callee, routed),) = process_routing(bagger, caller, **params).estimator.items()
    return callee, dict(routed)
