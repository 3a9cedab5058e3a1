# Calls of the runtime's C functions that keep every general register but those of their results.
# Operands: r10 r11 rbx. Result: r10. Process: r12. Heap top: r13. The stack need not be aligned.

.macro keeping_begin name
    .section .text.\name\()_keeping, "ax", @progbits
    .p2align 5
    .globl \name\()_keeping
    .type \name\()_keeping, @function
\name\()_keeping:
    .cfi_startproc
    push rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    and rsp, -16
    push rax
    push rcx
    push rdx
    push rsi
    push rdi
    push r8
    push r9
    push r11
.endm

.macro keeping_end name
    pop r11
    pop r9
    pop r8
    pop rdi
    pop rsi
    pop rdx
    pop rcx
    pop rax
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
    .size \name\()_keeping, . - \name\()_keeping
.endm

.macro keeping_function name
    keeping_begin \name
    mov rdi, r10
    mov rsi, r11
    mov rdx, rbx
    call \name
    mov r10, rax
    keeping_end \name
.endm

.macro keeping_growth name, words
    keeping_begin \name
    push r10
    push r10
    mov rdi, r12
    mov rsi, r13
    mov rdx, \words
    call beamc_grow_heap
    mov r13, rax
    pop r10
    pop r10
    keeping_end \name
.endm

keeping_function beamc_compare
keeping_function beamc_exactly_equal
keeping_function beamc_map_get_hinted
keeping_growth beamc_grow_heap, r10
# Any growth leaves room for the slack.
keeping_growth beamc_grow_heap_a_little, 2

# The native is in r10, and the address of its arguments in r11.
keeping_begin beamc_any_native
    mov rdi, r12
    mov rsi, r13
    mov rdx, r11
    call r10
    mov r10, rax
    mov r13, rdx
keeping_end beamc_any_native

.text
