# The doors between generated code and the runtime. `switch.rs` explains them.
# Arguments: rax rcx rdx rdi rsi r8 r9. Process: r12. Heap top: r13. Roots: r14. Reductions: r15.

.macro store_arguments
    mov [r14], rax
    mov [r14 + 8], rcx
    mov [r14 + 16], rdx
    mov [r14 + 24], rdi
    mov [r14 + 32], rsi
    mov [r14 + 40], r8
    mov [r14 + 48], r9
.endm

.macro load_arguments
    mov rax, [r14]
    mov rcx, [r14 + 8]
    mov rdx, [r14 + 16]
    mov rdi, [r14 + 24]
    mov rsi, [r14 + 32]
    mov r8, [r14 + 40]
    mov r9, [r14 + 48]
.endm

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.section .text.beamc_switch, "ax", @progbits

.p2align 6
function beamc_call_native
    store_arguments
    inc r15
    mov rbx, [r12 + {callee}]
    mov rbx, [rbx + {fun_entry}]
    mov rbx, [rbx + {entry_native}]
.Lrun_native:
    mov [r12 + {reductions}], r15
    mov [r12 + {native_stack}], rsp
    mov rdi, r12
    mov rsi, r13
    mov rdx, r14
    push rax
    call rbx
    pop rcx
    mov r13, rdx
    cmp rax, {none}
    je .Lrequested
    ret
.Lrequested:
    mov rbx, [r12 + {request}]
    mov rcx, rbx
    shr rcx, {frame_words_shift}
    jnz .Lkeep_frames
.Lcarry_out:
    cmp bl, {call}
    jne .Lschedule
    load_arguments
    jmp [r12 + {target}]
.Lkeep_frames:
    lea r14, [r14 + rcx * 8]
    push rcx
    call .Lcarry_out
.size beamc_call_native, . - beamc_call_native
function beamc_come_back
    pop rcx
    mov [r14], rax
    lea rbx, [rcx * 8]
    sub r14, rbx
    mov rbx, [rip + {resume_interpreter}]
    jmp .Lrun_native
.size beamc_come_back, . - beamc_come_back

.p2align 6
function beamc_suspend
    store_arguments
.Lschedule:
    mov [r12 + {heap_top}], r13
    mov [r12 + {roots}], r14
    mov [r12 + {reductions}], r15
    mov [r12 + {native_stack}], rsp
    mov rsp, [r12 + {thread_stack}]
    mov rsi, r12
.Lpick:
    mov rdi, [rsp]
    call {schedule}
    mov r12, rax
    mov [r12 + {thread_stack}], rsp
    mov rsp, [r12 + {native_stack}]
    mov r13, [r12 + {heap_top}]
    mov r14, [r12 + {roots}]
    mov r15, [r12 + {reductions}]
    mov rbx, [r12 + {target}]
    test rbx, rbx
    jnz .Lresume_at_target
    mov rax, [r14]
    ret
.Lresume_at_target:
    load_arguments
    jmp rbx
.size beamc_suspend, . - beamc_suspend

function beamc_finish
    mov qword ptr [r12 + {request}], {finish}
    call beamc_suspend
    ud2
.size beamc_finish, . - beamc_finish

function beamc_serve
    push rdi
    xor esi, esi
    jmp .Lpick
.size beamc_serve, . - beamc_serve

.text
