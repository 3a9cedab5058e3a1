// The doors between generated code and the runtime. `switch.rs` explains them.
// Arguments: d0-d6. Process: r0. Heap top: r1. Roots: r2. Reductions: r3.
//
// The fields of the process are 64 bits wide. Those that hold addresses and counts are read and
// written by their low halves, and their high halves stay 0.
//
// Here generated code has callee-saved registers. They go in the return slot, after the address.

.arm
.fpu vfpv3-d16

.macro push_return_slot
    vpush {{d8-d15}}
    push {{r4-r11}}
    str lr, [sp, #-8]!
.endm

.macro pop_return_slot
    ldr lr, [sp], #8
    pop {{r4-r11}}
    vpop {{d8-d15}}
.endm

.macro function name
    .globl \name
    .type \name, %function
\name:
.endm

.section .text.beamc_switch, "ax", %progbits

.p2align 6
function beamc_call_native
    vstmia r2, {{d0-d6}}
    add r3, r3, #1
    ldr r12, [r0, #{callee}]
    ldr r12, [r12, #{fun_entry}]
    // The caller's load of the entry's code must come before this one of its native. Loading the
    // code again and depending on it sees to that, with no barrier.
    str lr, [sp, #-{return_slot}]!
    ldr lr, [r12, #{entry_code}]
    eor lr, lr, lr
    add r12, r12, lr
    ldr r12, [r12, #{entry_native}]
.Lrun_native:
    // The native keeps the callee-saved registers, which leaves their place for the pinned values.
    stmib sp, {{r0, r2, r3}}
    str r3, [r0, #{reductions}]
    str sp, [r0, #{native_stack}]
    // The heap top takes r2 and r3, so the arguments and the interpreter's words go on the stack.
    str r2, [sp, #-8]!
    vstr s14, [sp, #4]
    mov r2, r1
    mov r3, #0
    blx r12
    vmov d0, r0, r1
    eor r12, r0, #{none}
    orrs r12, r12, r1
    ldr lr, [sp, #8]!
    ldmib sp, {{r0, r2, r3}}
    add sp, sp, #{return_slot}
    ldr r1, [r0, #{heap_top}]
    bxne lr
    ldr r12, [r0, #({request} + {frame_words_shift} / 8)]
    cmp r12, #0
    bne .Lkeep_frames
.Lcarry_out:
    ldrb r12, [r0, #{request}]
    cmp r12, #{call}
    bne .Lschedule
    ldr r12, [r0, #{target}]
    vldmia r2, {{d0-d6}}
    bx r12
.Lkeep_frames:
    // Any exception comes back here, so the caller's registers are saved as if for a suspension.
    add r2, r2, r12, lsl #3
    push_return_slot
    str r12, [sp, #-8]!
    bl .Lcarry_out
.size beamc_call_native, . - beamc_call_native
function beamc_come_back
    ldr r12, [sp], #8
    pop_return_slot
    vstr d0, [r2]
    sub r2, r2, r12, lsl #3
    vmov s14, r12
    str lr, [sp, #-{return_slot}]!
    movw r12, #:lower16:{resume_interpreter}
    movt r12, #:upper16:{resume_interpreter}
    ldr r12, [r12]
    b .Lrun_native
.size beamc_come_back, . - beamc_come_back

.p2align 6
function beamc_suspend
    vstmia r2, {{d0-d6}}
.Lschedule:
    push_return_slot
    str r1, [r0, #{heap_top}]
    str r2, [r0, #{roots}]
    str r3, [r0, #{reductions}]
    str sp, [r0, #{native_stack}]
    ldr sp, [r0, #{thread_stack}]
    mov r1, r0
.Lpick:
    ldr r0, [sp]
    bl {schedule}
    str sp, [r0, #{thread_stack}]
    ldr sp, [r0, #{native_stack}]
    ldr r1, [r0, #{heap_top}]
    ldr r2, [r0, #{roots}]
    ldr r3, [r0, #{reductions}]
    ldr r12, [r0, #{target}]
    pop_return_slot
    cmp r12, #0
    bne .Lresume_at_target
    vldr d0, [r2]
    bx lr
.Lresume_at_target:
    vldmia r2, {{d0-d6}}
    bx r12
.size beamc_suspend, . - beamc_suspend

function beamc_finish
    mov r12, #{finish}
    str r12, [r0, #{request}]
    mov r12, #0
    str r12, [r0, #({request} + 4)]
    bl beamc_suspend
    udf #0
.size beamc_finish, . - beamc_finish

function beamc_serve
    str r0, [sp, #-8]!
    mov r1, #0
    b .Lpick
.size beamc_serve, . - beamc_serve

.text
