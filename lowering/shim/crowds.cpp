// A function is *crowded* if it has more separate values alive at once than any register file has
// registers. The greedy allocator then evicts and splits for tens of milliseconds for each value that
// it spills. This pass runs before it, and spills in one sweep until the rest fit.
#include "shields.h"

#include "llvm/CodeGen/CalcSpillWeights.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveRangeEdit.h"
#include "llvm/CodeGen/LiveStacks.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/RegisterClassInfo.h"
#include "llvm/CodeGen/Spiller.h"
#include "llvm/CodeGen/VirtRegMap.h"

#include <set>

using namespace llvm;

namespace {

// A few more than the largest file has, since the greedy allocator does best with a few.
constexpr int mostLiveValues = 288;
// One register in this many stays free for reloads, and for the gaps that the allocator leaves.
constexpr unsigned spareShare = 4;
// To share slots of the stack takes time with the number of spills times that of the values that are
// alive at once. With this many of the latter it is left out, unless it would save most of the stack.
constexpr int mostSharingValues = 2048;
constexpr StringLiteral crowded = "loom-crowded", unshared = "loom-unshared-slots";

struct Event {
  SlotIndex time;
  bool isStart;
  LiveInterval *interval;
};

struct Thinning : MachineFunctionPass {
  static inline char ID = 0;
  explicit Thinning(StringRef file) : MachineFunctionPass(ID), file(file) {}
  StringRef getPassName() const final { return "Spill the values of a crowded function"; }
  void getAnalysisUsage(AnalysisUsage &usage) const final {
    usage.addRequired<LiveIntervalsWrapperPass>();
    usage.addRequired<LiveStacksWrapperLegacy>();
    usage.addRequired<MachineBlockFrequencyInfoWrapperPass>();
    usage.addRequired<MachineDominatorTreeWrapperPass>();
    usage.addRequired<MachineLoopInfoWrapperPass>();
    usage.addRequired<VirtRegMapWrapperLegacy>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  // The starts and ends of the lives of the file's values, in order.
  SmallVector<Event> events(MachineFunction &function, LiveIntervals &intervals) const {
    const MachineRegisterInfo &registers = function.getRegInfo();
    const TargetRegisterInfo &target = *registers.getTargetRegisterInfo();
    SmallVector<Event> all;
    for (Register it : map_range(seq(registers.getNumVirtRegs()), Register::index2VirtReg))
      if (!registers.reg_nodbg_empty(it) &&
          target.getRegClassName(registers.getRegClass(it))[0] == file[0])
        for (const LiveRange::Segment &segment : intervals.getInterval(it))
          all.append({{segment.start, true, &intervals.getInterval(it)},
                      {segment.end, false, &intervals.getInterval(it)}});
    if (all.size() <= 2 * mostLiveValues)
      return {};
    stable_sort(all, [](const Event &a, const Event &b) {
      return std::pair(a.time, a.isStart) < std::pair(b.time, b.isStart);
    });
    return all;
  }

  // Wherever too many are alive, those that are used least for their length.
  SmallVector<Register> victims(MachineFunction &function, ArrayRef<Event> events) const {
    const MachineRegisterInfo &registers = function.getRegInfo();
    const TargetRegisterInfo &target = *registers.getTargetRegisterInfo();
    RegisterClassInfo classes;
    classes.runOnMachineFunction(function);
    unsigned room = 0, used = 0;
    for (const TargetRegisterClass *words : target.regclasses())
      if (target.getRegClassName(words) == file)
        room = classes.getNumAllocatableRegs(words);
    room -= room / spareShare;
    auto words = [&](Register it) {
      return divideCeil(target.getRegSizeInBits(it, registers), 32);
    };
    std::set<std::pair<float, unsigned>> alive;
    SetVector<Register, SmallVector<Register>> chosen;
    for (auto [_, isStart, interval] : events) {
      Register it = interval->reg();
      if (chosen.contains(it) || !interval->isSpillable())
        continue;
      if (isStart) {
        alive.emplace(interval->weight(), it.id());
        used += words(it);
      } else {
        alive.erase({interval->weight(), it.id()});
        used -= words(it);
      }
      for (; used > room; alive.erase(alive.begin())) {
        chosen.insert(alive.begin()->second);
        used -= words(alive.begin()->second);
      }
    }
    return chosen.takeVector();
  }

  bool runOnMachineFunction(MachineFunction &function) final {
    LiveIntervals &intervals = getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    SmallVector<Event> all = events(function, intervals);
    int alive = 0, peak = 0;
    for (Event &event : all)
      peak = std::max(peak, alive += event.isStart ? 1 : -1);
    if (peak <= mostLiveValues)
      return false;
    function.getFunction().addFnAttr(crowded);
    function.getRegInfo().freezeReservedRegs();
    VirtRegMap &places = getAnalysis<VirtRegMapWrapperLegacy>().getVRM();
    auto &frequencies = getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI();
    VirtRegAuxInfo weights(function, intervals, places,
                           getAnalysis<MachineLoopInfoWrapperPass>().getLI(), frequencies);
    weights.calculateSpillWeightsAndHints();
    std::unique_ptr<Spiller> spiller(createInlineSpiller(
        {intervals, getAnalysis<LiveStacksWrapperLegacy>().getLS(),
         getAnalysis<MachineDominatorTreeWrapperPass>().getDomTree(), frequencies},
        function, places, weights));
    SmallVector<Register> chosen = victims(function, all);
    if (peak > mostSharingValues && int(chosen.size()) < 4 * peak)
      function.getFunction().addFnAttr(unshared);
    for (Register victim : chosen)
      // A spill may take the value's copies and its dead operands with it.
      if (!function.getRegInfo().reg_nodbg_empty(victim) &&
          intervals.getInterval(victim).isSpillable()) {
        SmallVector<Register> reloads;
        LiveRangeEdit edit(&intervals.getInterval(victim), reloads, function, intervals, &places);
        spiller->spill(edit);
      }
    return true;
  }

  // The class of the file's single registers. All its classes start with the same letter.
  StringRef file;
};

} // namespace

Pass *loom::thinCrowd(StringRef file) { return new Thinning(file); }

// The scheduler takes time with the square of the spills.
void loom::skipScheduling(MachineFunction &function) { exempt(function, crowded); }
void loom::skipSlotSharing(MachineFunction &function) { exempt(function, unshared); }
