"""The IR on either side of each pass that only Rust has."""

from cubecl import UNIT_POS, Array, Vector, cube, f32, i32, sync_cube
from tests.support.passes import before_and_after, ir


@cube
def number(x: Array[i32]):
    x[0] = i32(UNIT_POS)


def test_name_positions():
    before, after = before_and_after(
        number, "rust", "name_positions", checked=False, cube_dim=(16, 4)
    )
    assert before == ir("""
        %x_len: i32 = len<@x>
        %unit_pos_x: i32 = builtin<unit_pos_x>
        %unit_pos_y: i32 = builtin<unit_pos_y>
        %0: i32 = mul %unit_pos_y, 16
        %unit_pos: i32 = add %0, %unit_pos_x
        store<@x> 0, true, %unit_pos
    """)
    assert after == ir("""
        %unit_pos: i32 = position<UNIT_POS>
        store<@x> 0, true, %unit_pos
    """)


@cube
def leave(x: Array[i32]):
    if UNIT_POS > 9:
        return
    x[0] = 1
    sync_cube()


def test_return_after_barriers():
    before, after = before_and_after(leave, "rust", "return_after_barriers", checked=False)
    assert before == ir("""
        %unit_pos: i32 = position<UNIT_POS>
        %0: bool = gt %unit_pos, 9
        if %0:
            return
        store<@x> 0, true, 1
        sync_cube
    """)
    assert after == ir("""
        %has_returned: bool = var false
        %unit_pos: i32 = position<UNIT_POS>
        %0: bool = gt %unit_pos, 9
        if true:
            if %0:
                set %has_returned, true
        %has_returned.1: bool = get %has_returned
        %1: bool = not %has_returned.1
        if %1:
            store<@x> 0, true, 1
        sync_cube
    """)


@cube
def fill(y: Array[f32]):
    if UNIT_POS < len(y):
        y[UNIT_POS] = 1.0


def test_simplify_checks():
    before, after = before_and_after(fill, "rust", "simplify_checks")
    assert before == ir("""
        %y_len: i32 = len<@y>
        %unit_pos: i32 = position<UNIT_POS>
        %0: bool = lt %unit_pos, %y_len
        if %0:
            %1: bool = in_range %unit_pos, %y_len
            store<@y> %unit_pos, %1, 1.0
    """)
    assert after == ir("""
        %y_len: i32 = len<@y>
        %unit_pos: i32 = position<UNIT_POS>
        %0: bool = lt %unit_pos, %y_len
        if %0:
            store<@y> %unit_pos, true, 1.0
    """)


@cube
def cancel(x: Array[f32], a: f32):
    x[0] = a * 0.0
    x[1] = a - a


def test_avoid_wrong_folds():
    before, after = before_and_after(cancel, "rust", "avoid_wrong_folds", checked=False)
    assert before == ir("""
        %a: f32 = scalar<@a>
        %0: f32 = mul %a, 0.0
        store<@x> 0, true, %0
        %1: f32 = sub %a, %a
        store<@x> 1, true, %1
    """)
    assert after == ir("""
        %0: f32 = opaque_zero
        %a: f32 = scalar<@a>
        %1: f32 = mul %a, %0
        store<@x> 0, true, %1
        %2: f32 = neg %a
        %3: f32 = add %a, %2
        store<@x> 1, true, %3
    """)


@cube
def skip(x: Array[i32], n: i32, step: i32):
    for i in range(0, n, step):
        if i == 3:
            continue
        x[0] = i


def test_remove_continues():
    before, after = before_and_after(skip, "rust", "remove_continues", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %step: i32 = scalar<@step>
        %i: i32 = for 0, %n, %step:
            %0: bool = eq %i, 3
            if %0:
                continue
            store<@x> 0, true, %i
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %step: i32 = scalar<@step>
        %i: i32 = for 0, %n, %step:
            %done: bool = var false
            %0: bool = eq %i, 3
            if %0:
                set %done, true
            else:
                store<@x> 0, true, %i
    """)


@cube
def once(x: Array[i32], n: i32):
    for i in range(n):
        x[0] = i
        return


def test_lower_single_trips():
    before, after = before_and_after(once, "rust", "lower_single_trips", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %i: i32 = for 0, %n, 1:
            store<@x> 0, true, %i
            return
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %0: bool = lt 0, %n
        if %0:
            store<@x> 0, true, 0
            return
    """)


@cube
def stride(x: Array[i32], n: i32, step: i32):
    for i in range(0, n, step):
        x[0] = i


def test_lower_ranges():
    before, after = before_and_after(stride, "rust", "lower_ranges", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %step: i32 = scalar<@step>
        %i: i32 = for 0, %n, %step:
            store<@x> 0, true, %i
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %step: i32 = scalar<@step>
        %0: u32 = trip_count 0, %n, %step
        %trip: u32 = for 0_u32, %0, 1:
            %1: i32 = cast %trip
            %i: i32 = mul %1, %step
            store<@x> 0, true, %i
    """)


@cube
def wait(x: Array[i32], n: i32):
    while x[0] > 0:
        if n > 0:
            return


def test_return_after_loops():
    before, after = before_and_after(wait, "rust", "return_after_loops", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        loop:
            %0: i32 = load<@x> 0, true
            %1: bool = le %0, 0
            if %1:
                break
            %2: bool = gt %n, 0
            if %2:
                return
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %has_returned: bool = var false
        loop:
            %0: i32 = load<@x> 0, true
            %1: bool = le %0, 0
            if %1:
                break
            %2: bool = gt %n, 0
            if %2:
                set %has_returned, true
                break
        %has_returned.1: bool = get %has_returned
        if %has_returned.1:
            return
    """)


@cube
def scale(x: Array[Vector[f32, 2]], a: f32):
    x[0] *= a


def test_rebuild_vectors():
    before, after = before_and_after(scale, "rust", "rebuild_vectors", checked=False)
    assert before == ir("""
        %a: f32 = scalar<@a>
        %0: f32x2 = load<@x> 0, true
        %1: f32 = lane<number=0> %0
        %2: f32 = lane<number=1> %0
        %3: f32 = mul %1, %a
        %4: f32 = mul %2, %a
        %5: f32x2 = vector %3, %4
        store<@x> 0, true, %5
    """)
    assert after == ir("""
        %a: f32 = scalar<@a>
        %0: f32x2 = load<@x> 0, true
        %1: f32x2 = vector %a, %a
        %2: f32x2 = mul %0, %1
        store<@x> 0, true, %2
    """)


@cube
def nest(x: Array[f32]):
    total = 0.0
    for _ in range(2):
        for i in range(3):
            total += x[i]
    x[0] = total


def test_merge_variables():
    before, after = before_and_after(nest, "rust", "merge_variables", checked=False)
    assert before == ir("""
        %total: f32 = var 0.0
        %_: i32 = for 0, 2, 1:
            %total.1: f32 = get %total
            %total.2: f32 = var %total.1
            %i: i32 = for 0, 3, 1:
                %total.3: f32 = get %total.2
                %0: f32 = load<@x> %i, true
                %total.4: f32 = add %total.3, %0
                set %total.2, %total.4
            %total.5: f32 = get %total.2
            set %total, %total.5
        %total.6: f32 = get %total
        store<@x> 0, true, %total.6
    """)
    assert after == ir("""
        %total: f32 = var 0.0
        %_: i32 = for 0, 2, 1:
            %i: i32 = for 0, 3, 1:
                %total.1: f32 = get %total
                %0: f32 = load<@x> %i, true
                %total.2: f32 = add %total.1, %0
                set %total, %total.2
        %total.3: f32 = get %total
        store<@x> 0, true, %total.3
    """)


@cube
def choose(x: Array[i32], n: i32):
    v = 0
    while True:
        v = x[0]
        if v > n:
            break
    x[1] = v


def test_remove_dead_assignments():
    before, after = before_and_after(choose, "rust", "remove_dead_assignments", checked=False)
    assert before == ir("""
        %n: i32 = scalar<@n>
        %v: i32 = var 0
        loop:
            %v.1: i32 = load<@x> 0, true
            %0: bool = gt %v.1, %n
            if %0:
                set %v, %v.1
                break
            set %v, %v.1
        %v.2: i32 = get %v
        store<@x> 1, true, %v.2
    """)
    assert after == ir("""
        %n: i32 = scalar<@n>
        %v: i32 = var
        loop:
            %v.1: i32 = load<@x> 0, true
            %0: bool = gt %v.1, %n
            if %0:
                set %v, %v.1
                break
        %v.2: i32 = get %v
        store<@x> 1, true, %v.2
    """)


def test_fuse_updates():
    before, after = before_and_after(scale, "rust", "fuse_updates", checked=False)
    assert before == ir("""
        %a: f32 = scalar<@a>
        %0: f32x2 = load<@x> 0, true
        %1: f32x2 = vector %a, %a
        %2: f32x2 = mul %0, %1
        store<@x> 0, true, %2
    """)
    assert after == ir("""
        %a: f32 = scalar<@a>
        %0: f32x2 = vector %a, %a
        update<@x, mul> 0, true, %0
    """)
