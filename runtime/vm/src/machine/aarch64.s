// The doors between generated code and the runtime. `switch.rs` explains them.
// Arguments: x0 x20-x25. Process: x1. Heap top: x2. Roots: x3. Reductions: x4.

.macro store_arguments
    stp x0, x20, [x3]
    stp x21, x22, [x3, #16]
    stp x23, x24, [x3, #32]
    str x25, [x3, #48]
.endm

.macro load_arguments
    ldp x0, x20, [x3]
    ldp x21, x22, [x3, #16]
    ldp x23, x24, [x3, #32]
    ldr x25, [x3, #48]
.endm

.macro function name
    .globl \name
    .type \name, %function
\name:
.endm

.section .text.beamc_switch, "ax", %progbits

.p2align 6
function beamc_call_native
    store_arguments
    add x4, x4, #1
    ldr x9, [x1, #{callee}]
    ldur x9, [x9, #{fun_entry}]
    // The caller's load of the entry's code must come before this one of its native. Loading the
    // code again and depending on it sees to that, with no barrier.
    ldr x10, [x9, #{entry_code}]
    eor x10, x10, x10
    add x9, x9, x10
    ldr x9, [x9, #{entry_native}]
.Lrun_native:
    // No register is callee-saved for generated code, so C's can hold the pinned values.
    str x30, [sp, #-16]!
    mov x10, sp
    str x4, [x1, #{reductions}]
    str x10, [x1, #{native_stack}]
    mov x26, x1
    mov x27, x3
    mov x28, x4
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x11
    blr x9
    mov x2, x1
    mov x1, x26
    mov x3, x27
    mov x4, x28
    ldr x30, [sp], #16
    cmp x0, #{none}
    b.eq .Lrequested
    ret
.Lrequested:
    ldr x9, [x1, #{request}]
    lsr x11, x9, #{frame_words_shift}
    cbnz x11, .Lkeep_frames
.Lcarry_out:
    and x9, x9, #0xff
    cmp x9, #{call}
    b.ne .Lschedule
    ldr x9, [x1, #{target}]
    load_arguments
    br x9
.Lkeep_frames:
    add x3, x3, x11, lsl #3
    stp x11, x30, [sp, #-16]!
    bl .Lcarry_out
.size beamc_call_native, . - beamc_call_native
function beamc_come_back
    ldp x11, x30, [sp], #16
    str x0, [x3]
    sub x3, x3, x11, lsl #3
    adrp x9, {resume_interpreter}
    ldr x9, [x9, :lo12:{resume_interpreter}]
    b .Lrun_native
.size beamc_come_back, . - beamc_come_back

.p2align 6
function beamc_suspend
    store_arguments
.Lschedule:
    str x30, [sp, #-16]!
    mov x9, sp
    str x2, [x1, #{heap_top}]
    str x3, [x1, #{roots}]
    str x4, [x1, #{reductions}]
    str x9, [x1, #{native_stack}]
    ldr x9, [x1, #{thread_stack}]
    mov sp, x9
.Lpick:
    ldr x0, [sp]
    bl {schedule}
    mov x1, x0
    mov x9, sp
    str x9, [x1, #{thread_stack}]
    ldr x9, [x1, #{native_stack}]
    mov sp, x9
    ldr x2, [x1, #{heap_top}]
    ldr x3, [x1, #{roots}]
    ldr x4, [x1, #{reductions}]
    ldr x9, [x1, #{target}]
    ldr x30, [sp], #16
    cbnz x9, .Lresume_at_target
    ldr x0, [x3]
    ret
.Lresume_at_target:
    load_arguments
    br x9
.size beamc_suspend, . - beamc_suspend

function beamc_finish
    mov x9, #{finish}
    str x9, [x1, #{request}]
    bl beamc_suspend
    udf #0
.size beamc_finish, . - beamc_finish

function beamc_serve
    str x0, [sp, #-16]!
    mov x1, #0
    b .Lpick
.size beamc_serve, . - beamc_serve

.text
