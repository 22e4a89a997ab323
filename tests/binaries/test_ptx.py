from inspector.binaries.ptx import global_variables

PTX = """
// .globl count
.global .align 4 .u32 count;
.global .align 4 .b8 table[8] = {1, 0, 0, 0, 2};
.global .align 1 .b8 unused[1];
.global .align 1 .b8 $str[3] = {104, 105};
.visible .entry k() {
    // unused
    ld.global.u32 %r1, [table+4];
    st.global.u32 [count], %r1;
    mov.u64 %rd1, $str;
}
"""


def test_only_variables_that_the_code_refers_to_are_listed():
    assert global_variables(PTX) == {"count": False, "table": True}
