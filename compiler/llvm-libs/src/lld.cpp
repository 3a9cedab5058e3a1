// lld has no C interface.

#include <lld/Common/Driver.h>
#include <lld/Common/ErrorHandler.h>
#include <llvm/Support/raw_ostream.h>

LLD_HAS_DRIVER(elf)

extern "C" [[noreturn]] void beamc_lld_main(const char **arguments, size_t count) {
  bool linked = lld::elf::link({arguments, count}, llvm::outs(), llvm::errs(),
                               /*exitEarly=*/true, /*disableOutput=*/false);
  lld::exitLld(linked ? 0 : 1);
}

// lld initialises every back end that LLVM was built with. These keep the others out of beamc.
#define LEFT_OUT(target)                                  \
  extern "C" void LLVMInitialize##target##TargetInfo() {} \
  extern "C" void LLVMInitialize##target##Target() {}     \
  extern "C" void LLVMInitialize##target##TargetMC() {}   \
  extern "C" void LLVMInitialize##target##AsmPrinter() {} \
  extern "C" void LLVMInitialize##target##AsmParser() {}

LEFT_OUT(AMDGPU) LEFT_OUT(AVR) LEFT_OUT(BPF) LEFT_OUT(Hexagon) LEFT_OUT(Lanai)
LEFT_OUT(LoongArch) LEFT_OUT(Mips) LEFT_OUT(MSP430) LEFT_OUT(NVPTX) LEFT_OUT(PowerPC)
LEFT_OUT(RISCV) LEFT_OUT(Sparc) LEFT_OUT(SPIRV) LEFT_OUT(SystemZ) LEFT_OUT(VE)
LEFT_OUT(WebAssembly) LEFT_OUT(XCore)
