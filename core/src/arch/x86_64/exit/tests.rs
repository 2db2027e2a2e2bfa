use super::*;

const RBX: u16 = 3;

fn exit_of(code: &[u8], address: u64, returned_to: bool) -> Option<Exit> {
    find_exit(&|at| code.get(at as usize..), address, returned_to)
}

fn returns(base: u16, offset: i64, restored: &[(u16, i64)]) -> Option<Exit> {
    let restored = restored.iter().map(|&(register, at)| (register, Some(at))).collect();
    Some(Exit::Return(Return { base, offset, address: PUSHED, restored }))
}

#[test]
fn each_instruction_of_a_function_has_its_frame() {
    // push %rbx; sub $16, %rsp; call *%rax; add $16, %rsp; pop %rbx; ret
    let code = [0x53, 0x48, 0x83, 0xec, 0x10, 0xff, 0xd0, 0x48, 0x83, 0xc4, 0x10, 0x5b, 0xc3];
    assert_eq!(exit_of(&code, 0, false), returns(STACK_POINTER, 8, &[]));
    assert_eq!(exit_of(&code, 1, false), returns(STACK_POINTER, 16, &[(RBX, -16)]));
    assert_eq!(exit_of(&code, 7, true), returns(STACK_POINTER, 32, &[(RBX, -16)]));
    assert_eq!(exit_of(&code, 12, false), returns(STACK_POINTER, 8, &[]));
}

#[test]
fn a_frame_of_varying_size_is_left_by_its_frame_pointer() {
    // push %rbp; mov %rsp, %rbp; sub %rax, %rsp; leave; ret
    let code = [0x55, 0x48, 0x89, 0xe5, 0x48, 0x29, 0xc4, 0xc9, 0xc3];
    assert_eq!(exit_of(&code, 0, false), returns(STACK_POINTER, 8, &[]));
    assert_eq!(exit_of(&code, 4, false), returns(FRAME_POINTER, 16, &[(FRAME_POINTER, -16)]));
}

#[test]
fn a_call_that_never_returns_does_not_lend_the_next_functions_return() {
    // push %rax; call *%rax; and then another function: push %rbx; pop %rbx; ret
    let code = [0x50, 0xff, 0xd0, 0x53, 0x5b, 0xc3];
    assert_eq!(exit_of(&code, 1, false), None);
    assert_eq!(exit_of(&code, 3, true), None);
}

#[test]
fn a_local_leaf_may_be_called_out_of_alignment() {
    // call 1f; ret; 1: ret
    assert_eq!(exit_of(&[0xe8, 1, 0, 0, 0, 0xc3, 0xc3], 5, true), returns(STACK_POINTER, 8, &[]));
}

#[test]
fn a_jump_that_may_stay_in_the_function_is_no_sure_exit() {
    assert!(matches!(exit_of(&[0xff, 0xe0], 0, false), Some(Exit::Jump(_))));
    assert_eq!(exit_of(&[0xeb, 0xfe], 0, false), None);
    assert_eq!(exit_of(&[0xff, 0x25, 0, 0, 0, 0], 0, false), returns(STACK_POINTER, 8, &[]));
}

#[test]
fn a_return_address_may_be_in_a_register() {
    // push %rdx; ret
    let expected =
        Return { base: STACK_POINTER, offset: 0, address: ReturnAddress::In(1), restored: vec![] };
    assert_eq!(exit_of(&[0x52, 0xc3], 0, false), Some(Exit::Return(expected)));
}
