# Finding the leaves of binned rows in one tree.
#
# The splits that many rows reach are applied to a whole block of rows, with SIMD on bytes.
# Each row holds a one-byte id of its node, and a *move* gives a new id to the rows of one
# node whose code is in a range. Rows that end at another split, or whose bin contains the
# threshold, then continue one by one.
#
# A dense dataset must have its column-major codes.
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t
from libc.string cimport memset
from libcpp.algorithm cimport lower_bound
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..binning.bin_codes cimport MISSING, N_CODES
from ..binning.dataset cimport DatasetView, raw_value
from ..common.matrix cimport address_of
from ..common.portable cimport prefetch
from ..common.thread_pool cimport CHUNK_ROWS
from ..tree.nodes cimport TreeNode
from ..tree.sparse_columns cimport sparse_code
from ..tree.splits cimport (
    LEFT, RIGHT, UNDECIDED, SplitInfo, assign_sides, goes_right, locate_threshold,
)


cdef enum:
    MOVES_PER_STEP = 128  # moves that cost a row as much as one step on its own
    # Rows that must continue cost a pass of their own, so small trees avoid having any.
    FEW_SPLITS = 64
    FEW_MOVES = 8
    FEW_IDS = 12
    PROBED_ROWS = 512
    RUN_ROWS = 32  # that are tested together for any that must continue


cdef struct BinnedSplit:
    int32_t column
    int32_t[2] children  # for each side, a leaf's number or ~number of a split
    # Ranges of codes, which may wrap from 255 to 0. For a category, no code is decided.
    uint8_t first_right, n_right, first_undecided, n_undecided


cdef struct Move:
    int32_t column
    uint8_t node_id, new_id
    uint8_t first, span  # the range, which may wrap from 255 to 0


cdef cppclass BinnedTree:
    vector[BinnedSplit] splits
    vector[SplitInfo] infos
    vector[uint8_t] sides  # of each code, for the splits on categories
    vector[int32_t] first_sides  # where those of each split start
    vector[int32_t] visits  # of each split, by a sample of rows
    const int32_t* level_sets
    vector[Move] moves
    vector[int32_t] targets  # per node id, a leaf's number or ~number of a split


cdef inline int read_nodes(
    BinnedTree* tree, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets
) except -1 nogil:
    cdef Py_ssize_t index, side, number
    tree.splits.resize(n_nodes // 2)
    tree.infos.resize(n_nodes // 2)
    tree.visits.resize(n_nodes // 2)
    tree.level_sets = level_sets
    for index in range(n_nodes):
        if nodes[index].left:
            number = nodes[index].number
            tree.infos[number], tree.visits[number] = nodes[index].split, nodes[index].n
            for side in range(2):
                tree.splits[number].children[side] = ~nodes[nodes[index].left + side].number
    return 0


cdef inline int prepare_tree(BinnedTree* tree, const DatasetView* dataset) except -1 nogil:
    """Derive the sides and the moves from `infos` and the splits' children."""
    cdef Py_ssize_t number, n_splits = tree.splits.size()
    cdef BinnedSplit* split
    cdef SplitInfo* info
    tree.sides.clear()
    tree.first_sides.resize(n_splits)
    for number in range(n_splits):
        split, info = &tree.splits[number], &tree.infos[number]
        if info.levels < 0:
            locate_threshold(info, dataset)
        else:
            info.first_undecided, info.first_right = 0, MISSING
            tree.first_sides[number] = tree.sides.size()
            tree.sides.resize(tree.sides.size() + N_CODES)
            assign_sides(
                info[0], tree.level_sets, dataset, &tree.sides[tree.first_sides[number]]
            )
        split.column, split.first_undecided = info.column, info.first_undecided
        split.n_undecided = info.first_right - info.first_undecided
        split.first_right = info.first_right
        split.n_right = min(N_CODES - info.first_right - info.missing_left, <int>MISSING)
        if info.first_right == 0 and not info.missing_left:  # 256 codes do not fit a byte.
            split.first_undecided, split.n_undecided = MISSING, 1
    # The tree's own counts are those of its bag, which favours rare and hard rows.
    if dataset.n_rows >= 32 * PROBED_ROWS or tree.visits.empty():
        count_visits(tree, dataset)
    return plan_moves(tree, dataset)


cdef inline int count_visits(BinnedTree* tree, const DatasetView* dataset) except -1 nogil:
    cdef Py_ssize_t probe, row
    cdef int32_t target, side
    cdef const BinnedSplit* split
    tree.visits.assign(tree.splits.size(), 0)
    for probe in range(0 if tree.splits.empty() else PROBED_ROWS):
        # Runs of eight rows share their cache lines.
        row = (probe // 8 * dataset.n_rows // (PROBED_ROWS // 8) + probe % 8)
        row, target = min(row, dataset.n_rows - 1), ~0
        while target < 0:
            tree.visits[~target] += 1
            split = &tree.splits[~target]
            side = side_of(tree, ~target, code_at(dataset, row, split.column))
            target = split.children[side == RIGHT]
    return 0


cdef inline int plan_moves(BinnedTree* tree, const DatasetView* dataset) except -1 nogil:
    cdef priority_queue[pair[int32_t, int32_t]] frontier  # (visits, node id)
    cdef int32_t node_id, number, side, most_moves
    cdef int32_t[3] ids
    cdef Py_ssize_t n_moves, n_ids
    tree.moves.clear()
    tree.targets.assign(1, 0 if tree.splits.empty() else ~0)
    if not tree.splits.empty():
        frontier.push(pair[int32_t, int32_t](0, 0))
    while not frontier.empty() and tree.targets.size() + 2 <= N_CODES:
        node_id = frontier.top().second
        frontier.pop()
        number = ~tree.targets[node_id]
        n_moves, n_ids = tree.moves.size(), tree.targets.size()
        most_moves = <Py_ssize_t>tree.visits[number] * MOVES_PER_STEP // tree.visits[0]
        if tree.splits.size() <= FEW_SPLITS:
            most_moves = max(most_moves, <int32_t>FEW_MOVES)
        add_moves(tree, dataset, number, node_id, ids)
        if <Py_ssize_t>tree.moves.size() - n_moves > most_moves:
            tree.moves.resize(n_moves)
            tree.targets.resize(n_ids)
            continue
        for side in range(2):
            if ids[side] >= 0:
                tree.targets[ids[side]] = tree.splits[number].children[side]
                if tree.targets[ids[side]] < 0:
                    frontier.push(pair[int32_t, int32_t](
                        tree.visits[~tree.targets[ids[side]]], ids[side]
                    ))
    return 0


cdef inline int add_moves(
    BinnedTree* tree, const DatasetView* dataset, int32_t number, int32_t node_id,
    int32_t* ids,
) except -1 nogil:
    """Add a move for each run of codes that go the other way than missing values.

    Write the id of each side, or -1 if no code goes there.
    """
    cdef SplitInfo split = tree.infos[number]
    cdef int side, end, first = 0, n_bins = dataset.bins.n_bins[split.column]
    ids[<int>LEFT] = ids[<int>RIGHT] = ids[<int>UNDECIDED] = -1
    ids[<int>(LEFT if split.missing_left else RIGHT)] = node_id
    while first < n_bins:
        side, end = side_of(tree, number, first), first + 1
        if split.levels < 0 and side != UNDECIDED:
            end = max(split.first_undecided if side == LEFT else n_bins, end)
        while end < n_bins and side_of(tree, number, end) == side:
            end += 1
        if ids[side] < 0:
            ids[side] = tree.targets.size()
            tree.targets.push_back(~number)
        if ids[side] != node_id:
            tree.moves.push_back(
                Move(split.column, node_id, ids[side], first, end - first - 1)
            )
        first = end
    return 0


cdef inline int side_of(const BinnedTree* tree, int32_t number, int code) noexcept nogil:
    cdef const SplitInfo* split = tree.infos.const_data() + number
    if split.levels >= 0:
        return tree.sides.const_data()[tree.first_sides.const_data()[number] + code]
    if code == MISSING:
        return LEFT if split.missing_left else RIGHT
    if code < split.first_undecided:
        return LEFT
    return RIGHT if code >= split.first_right else UNDECIDED


cdef inline uint8_t code_at(
    const DatasetView* dataset, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    if dataset.by_column:
        return dataset.by_column[column * dataset.n_rows + row]
    return sparse_code(dataset, row, column)


cdef inline const uint8_t* expand_column(
    const DatasetView* dataset, int32_t column, int32_t start, int32_t n, uint8_t* codes
) noexcept nogil:
    """The codes of some rows of a sparse column."""
    cdef int32_t* rows = <int32_t*>dataset.sparse.row_indices
    cdef Py_ssize_t end = dataset.sparse.starts[column + 1]
    cdef Py_ssize_t index = (
        lower_bound(rows + dataset.sparse.starts[column], rows + end, start) - rows
    )
    memset(codes, dataset.sparse.zero_codes[column], n)
    while index < end and rows[index] < start + n:
        codes[rows[index] - start] = dataset.sparse.codes[index]
        index += 1
    return codes


cdef inline void apply_move(
    Move move, const uint8_t* codes, Py_ssize_t n, uint8_t* ids
) noexcept nogil:
    cdef uint8_t node_id = move.node_id, new_id = move.new_id
    cdef uint8_t own, first = move.first, span = move.span
    cdef Py_ssize_t i
    for i in range(n):
        own = ids[i]
        ids[i] = new_id if (own == node_id) & (<uint8_t>(codes[i] - first) <= span) else own


cdef inline void find_block_leaves(
    const BinnedTree* tree, const DatasetView* dataset, Py_ssize_t start, Py_ssize_t n,
    int32_t* leaves,
) noexcept nogil:
    """Write the leaves of up to CHUNK_ROWS rows, from `leaves[0]` on."""
    cdef uint8_t[CHUNK_ROWS] ids, expanded
    cdef const int32_t* targets = tree.targets.const_data()
    cdef const uint8_t* codes
    cdef int8_t[CHUNK_ROWS] found
    cdef uint16_t[CHUNK_ROWS] active
    cdef Py_ssize_t i, start_of_run, end, n_active = 0
    cdef int32_t signs
    cdef uint8_t node_id
    cdef int8_t target, other
    cdef Move move
    memset(ids, 0, CHUNK_ROWS)
    for i in range(<Py_ssize_t>tree.moves.size()):
        move = tree.moves.const_data()[i]
        if dataset.by_column:
            codes = dataset.by_column + move.column * dataset.n_rows + start
        else:
            codes = expand_column(dataset, move.column, start, n, expanded)
        if n == CHUNK_ROWS:  # A constant length needs no loop for the remainder.
            apply_move(move, codes, CHUNK_ROWS, ids)
        else:
            apply_move(move, codes, n, ids)
    if tree.targets.size() <= FEW_IDS and tree.splits.size() <= FEW_SPLITS:
        # Each id's target fits in a byte, so one vector pass for each beats look-ups.
        memset(found, targets[0], CHUNK_ROWS)
        for node_id in range(1, <uint8_t>tree.targets.size()):
            target = targets[node_id]
            for i in range(CHUNK_ROWS):
                other = found[i]
                found[i] = target if ids[i] == node_id else other
        for i in range(n):
            leaves[i] = found[i]
    else:
        for i in range(n):
            leaves[i] = targets[ids[i]]
    for start_of_run from 0 <= start_of_run < n by RUN_ROWS:
        end, signs = min(start_of_run + RUN_ROWS, n), 0
        for i in range(start_of_run, end):
            signs |= leaves[i]
        for i in range(start_of_run, end if signs < 0 else 0):
            active[n_active] = i
            n_active += leaves[i] < 0
    step_to_leaves(tree, dataset[0], start, active, n_active, leaves)


cdef inline void step_to_leaves(
    const BinnedTree* tree, DatasetView dataset, Py_ssize_t start, uint16_t* active,
    Py_ssize_t n_active, int32_t* targets,
) noexcept nogil:
    """Advance the rows that are at a split by one level at a time, without branches."""
    cdef uint16_t[CHUNK_ROWS] undecided
    cdef uint8_t[CHUNK_ROWS] is_undecided
    cdef const BinnedSplit* splits = tree.splits.const_data()
    cdef const BinnedSplit* split
    cdef Py_ssize_t i, n, place, n_undecided
    cdef int32_t target, stays
    cdef uint8_t code
    while n_active:
        # The lists are shortened in a loop of their own, so that these reads overlap.
        for i in range(n_active):
            place = active[i]
            split = splits + ~targets[place]
            code = code_at(&dataset, start + place, split.column)
            target = split.children[<uint8_t>(code - split.first_right) < split.n_right]
            stays = <uint8_t>(code - split.first_undecided) < split.n_undecided
            targets[place] = target ^ ((target ^ targets[place]) & -stays)
            is_undecided[i] = stays
        n_undecided = 0
        for i in range(n_active):
            undecided[n_undecided] = active[i]
            n_undecided += is_undecided[i]
        decide(tree, &dataset, start, undecided, n_undecided, targets)
        n, n_active = n_active, 0
        for i in range(n):
            active[n_active] = place = active[i]
            n_active += targets[place] < 0


cdef inline void decide(
    const BinnedTree* tree, const DatasetView* dataset, Py_ssize_t start, uint16_t* places,
    Py_ssize_t n, int32_t* targets,
) noexcept nogil:
    """Advance rows by a category's table of sides, or else by their raw values."""
    cdef const BinnedSplit* split
    cdef Py_ssize_t i, row, place, n_raw = 0
    cdef int side
    for i in range(n):
        place = places[i]
        split, row = tree.splits.const_data() + ~targets[place], start + place
        if split.n_undecided == MISSING:
            side = side_of(tree, ~targets[place], code_at(dataset, row, split.column))
            if side != UNDECIDED:
                targets[place] = split.children[side]
                continue
        # Raw values are seldom in the cache, so their reads are made to overlap.
        if not dataset.values.starts:
            row = dataset.origins[row] if dataset.origins else row
            prefetch(address_of(&dataset.values, row, split.column))
        places[n_raw] = place
        n_raw += 1
    for i in range(n_raw):
        place = places[i]
        split = tree.splits.const_data() + ~targets[place]
        targets[place] = split.children[goes_right(
            tree.infos.const_data() + ~targets[place], tree.level_sets,
            raw_value(dataset, start + place, split.column),
        )]
