// Edits of AMDGPU's code that keep a pass of the code generator from its fault. LLVM does not
// install the target's own headers, so its ops and registers go by name.
#ifndef LOOM_SHIELDS_H
#define LOOM_SHIELDS_H

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace loom {

// Marks what an edit has changed or added, for the edit that undoes it. Nothing else sets it here.
constexpr auto shieldFlag = llvm::MachineInstr::Unpredictable;

llvm::StringRef nameOf(const llvm::MachineInstr &op);
unsigned opcodeNamed(const llvm::MachineFunction &function, llvm::StringRef name);

// Keeps the shielded pass from a function that has this attribute.
void exempt(llvm::MachineFunction &function, llvm::StringRef attribute);

// Starts a marker in front of `place`, which emits no code.
llvm::MachineInstrBuilder addMarker(llvm::MachineBasicBlock &block,
                                    llvm::MachineBasicBlock::iterator place);

void setCacheScopes(llvm::MachineFunction &function); // cache_scopes.cpp
llvm::MachineOperand &cachePolicyOf(llvm::MachineInstr &op);
void writeThrough(llvm::MachineFunction &function); // kin.cpp
void moveMedians(llvm::MachineFunction &function);
void partTwoAddresses(llvm::MachineFunction &function);

void tieOpsToArms(llvm::Function &function); // joins.cpp
void untieOps(llvm::Function &function);
void keepConditionBits(llvm::MachineFunction &function); // conditions.cpp
void disguiseOrs(llvm::MachineFunction &function);       // late_ors.cpp
void restoreOrs(llvm::MachineFunction &function);
void maskCarries(llvm::MachineFunction &function);   // carries.cpp
void markLoopExits(llvm::MachineFunction &function); // loop_exits.cpp
void partLikePairs(llvm::MachineFunction &function); // pairs.cpp
void partWidePairs(llvm::MachineFunction &function);
void hardenWaits(llvm::MachineFunction &function);      // waits.cpp
void openWithPrefetch(llvm::MachineFunction &function);
void extendPrologues(llvm::MachineFunction &function);  // prologues.cpp
void padMixedProducts(llvm::MachineFunction &function); // matrix_hazards.cpp
void padAfterProducts(llvm::MachineFunction &function);

void partCommonSources(llvm::MachineFunction &function); // long_blocks.cpp
void skipMerging(llvm::MachineFunction &function);
void keepWrittenOrder(llvm::MachineFunction &function);

// Precedes the allocator of the registers of a class, such as `VGPR_32` (crowds.cpp)
llvm::Pass *thinCrowd(llvm::StringRef file);
void skipScheduling(llvm::MachineFunction &function);
void skipSlotSharing(llvm::MachineFunction &function);

// Stands in for the allocator of the registers that hold spilled scalars (lane_holders.cpp)
llvm::SmallVector<llvm::Pass *> allocateLaneHolders();

} // namespace loom
#endif
