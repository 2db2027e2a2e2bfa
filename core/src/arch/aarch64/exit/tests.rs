use super::*;

const PUSH_RECORD: u32 = 0xa9be_7bfd; // stp x29, x30, [sp, #-32]!
const POINT_AT_RECORD: u32 = 0x9100_03fd; // mov x29, sp
const SAVE_X19: u32 = 0xf900_0bf3; // str x19, [sp, #16]
const CALL: u32 = 0xd63f_0000; // blr x0
const RESTORE_X19: u32 = 0xf940_0bf3; // ldr x19, [sp, #16]
const POP_RECORD: u32 = 0xa8c2_7bfd; // ldp x29, x30, [sp], #32
const RETURN: u32 = 0xd65f_03c0;
const FUNCTION: [u32; 7] =
    [PUSH_RECORD, POINT_AT_RECORD, SAVE_X19, CALL, RESTORE_X19, POP_RECORD, RETURN];
const LINKED: ReturnAddress = ReturnAddress::In(LINK_REGISTER);

fn with_code(words: &[u32], find: impl Fn(Code) -> Option<Exit>) -> Option<Exit> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    find(&|at| bytes.get(at as usize..))
}

fn exit_of(words: &[u32], index: u64, returned_to: bool) -> Option<Exit> {
    with_code(words, |code| search(code, 4 * index, returned_to))
}

fn returns(base: u16, offset: i64, address: ReturnAddress, saved: &[(u16, i64)]) -> Option<Exit> {
    let restored = saved.iter().map(|&(register, at)| (register, Some(at))).collect();
    Some(Exit::Return(Return { base, offset, address, restored }))
}

#[test]
fn each_instruction_of_a_function_has_its_frame() {
    let saved = ReturnAddress::SavedAt(-24);
    assert_eq!(exit_of(&FUNCTION, 0, false), returns(STACK_POINTER, 0, LINKED, &[]));
    assert_eq!(exit_of(&FUNCTION, 1, false), returns(STACK_POINTER, 32, saved, &[(29, -32)]));
    let whole = returns(STACK_POINTER, 32, saved, &[(29, -32), (19, -16)]);
    assert_eq!(exit_of(&FUNCTION, 4, true), whole);
    assert_eq!(exit_of(&FUNCTION, 6, false), returns(STACK_POINTER, 0, LINKED, &[]));
}

#[test]
fn a_frame_of_varying_size_is_left_by_its_frame_pointer() {
    // sub sp, sp, x0; mov sp, x29
    let code = [0xcb20_63ff, 0x9100_03bf, POP_RECORD, RETURN];
    let expected = returns(FRAME_POINTER, 32, ReturnAddress::SavedAt(-24), &[(29, -32)]);
    assert_eq!(exit_of(&code, 0, false), expected);
}

#[test]
fn a_large_frame_is_freed_through_a_register() {
    // mov x12, #0x8010; add sp, sp, x12
    let code = [0xd290_020c, 0x8b2c_63ff, RETURN];
    assert_eq!(exit_of(&code, 0, false), returns(STACK_POINTER, 0x8010, LINKED, &[]));
}

#[test]
fn a_call_that_never_returns_does_not_lend_the_next_functions_return() {
    for next in [&FUNCTION[..], &[RETURN]] {
        let code = [&[PUSH_RECORD, CALL], next].concat();
        assert_eq!(exit_of(&code, 1, false), None);
        assert_eq!(exit_of(&code, 2, true), None);
    }
}

#[test]
fn stubs_have_no_frame_but_for_the_resolvers() {
    // adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17
    let stub = [0x9000_0010, 0xf940_0211, 0x9100_0210, 0xd61f_0220];
    let table = [&[PUSH_FOR_RESOLVER], &stub[..], &stub].concat();
    for (index, size) in [0, 16, 16, 16, 16, 0, 0, 0, 0].into_iter().enumerate() {
        assert_eq!(exit_of(&table, index as u64, false), returns(STACK_POINTER, size, LINKED, &[]));
    }
}

#[test]
fn prologues_and_epilogues_are_told_from_bodies() {
    let prologue = |index: u64| with_code(&FUNCTION, |code| in_prologue(code, 0, 4 * index));
    assert_eq!(prologue(1), returns(STACK_POINTER, 32, LINKED, &[(29, -32)]));
    assert_eq!(prologue(2), returns(STACK_POINTER, 32, ReturnAddress::SavedAt(-24), &[(29, -32)]));
    assert_eq!([prologue(0), prologue(4)], [None, None]);
    let epilogue = |index: u64| with_code(&FUNCTION, |code| in_epilogue(code, 4 * index));
    assert_eq!(epilogue(6), returns(STACK_POINTER, 0, LINKED, &[]));
    assert_eq!(epilogue(3), None);
}
