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

from .._training.learners.fit_params import fit_keyword

# Each method of a bagger calls the first of these that its member has.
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
    except NotImplementedError:  # scikit-learn's AdaBoost raises this
        return get_routing_for_object(None)


def member_router(owner: str, own: MetadataRequest, member: Any) -> MetadataRouter:
    """Build a bagger's router. `own` holds its own requests, and is updated."""
    requests = request_groups(requests_of(member), wanted=False)
    # Our bagger uses the weights itself, to draw rows. In scikit-learn the member
    # requests them, so move that request to the bagger.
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
    """Remove the request for "sample_weight" in `fit`. Return whether there was one."""
    if isinstance(requests, MetadataRouter):
        return sum(_withdraw_weights(route.router) for _, route in requests) > 0
    if requests.fit.requests.get("sample_weight", False) not in (None, True):
        return False
    requests.fit.add_request(param="sample_weight", alias=False)
    return True


def request_groups(requests: Any, wanted: bool = True) -> Any:
    """Request `groups` for a member that accepts them and has set no request.

    Estimators nested in the member get them only if they request them.
    """
    if isinstance(requests, MetadataRouter):
        for _, inner in requests:
            request_groups(inner.router, wanted=False)
    elif requests.fit.requests.get("groups", False) is None:
        requests.fit.add_request(param="groups", alias=wanted)
    return requests


def asks_for_groups(member: Any) -> bool:
    """Whether metadata routing takes `groups` to a bagger's member."""
    return is_routing() and bool(requests_of(member).consumes("fit", ["groups"]))


def groups_keyword(member: Any) -> str | None:
    """How a bagger's member takes `groups`, unless a routing request decides."""
    if not is_routing():
        return fit_keyword(member, "groups")
    requests = requests_of(member)
    if isinstance(requests, MetadataRouter):
        return None
    return "groups" if requests.fit.requests.get("groups", False) is None else None


def require_routing(owner: Any, caller: str, params: dict[str, Any]) -> None:
    if params and not is_routing():
        raise ValueError(
            f"Passing extra keyword arguments to {type(owner).__name__}.{caller} is "
            "only supported if enable_metadata_routing=True, which you can set using "
            f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
        )


def route(bagger: Any, caller: str, params: dict[str, Any]) -> tuple[str, Any]:
    """Return the members' method that `caller` calls, and its keyword arguments."""
    require_routing(bagger, caller, params)
    ((callee, routed),) = process_routing(bagger, caller, **params).estimator.items()
    return callee, dict(routed)
