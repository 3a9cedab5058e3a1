// LLVM's C interface cannot list a back end's processors.

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include <memory>

extern "C" void beamc_processors(const char *triple_name, const char *features, void *state,
                                 void (*visit)(void *, const char *)) {
  llvm::Triple triple(triple_name);
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target) return;
  auto describe = [&](const char *processor) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target->createMCSubtargetInfo(triple, processor, ""));
  };
  auto generic = describe("generic");
  for (const auto &processor : generic->getAllProcessorDescriptions()) {
    if (describe(processor.Key)->checkFeatures(features)) visit(state, processor.Key);
  }
}
