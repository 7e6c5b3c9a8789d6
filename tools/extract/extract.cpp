// Prints what one LLVM build knows about each generation of chips. `tools/extract/run` builds and runs it, and
// `src/target/table_file.rs` describes the rows.
//
// LLVM does not install the headers that name AMDGPU's operands, operand types and flags, and it renumbers them from
// time to time. `anchors.txt` therefore names each by an opcode that has it.

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

#include <map>
#include <set>
#include <string>

static_assert(LLVM_VERSION_MAJOR >= 20, "mirlane reads LLVM 20 and later");

// The static libraries define all of these. The parameter types of most differ between releases, so `run` finds their
// symbols by name and binds them to these declarations.
extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTarget();
void LLVMInitializeAMDGPUTargetMC();
int16_t getNamedOperandIdx(unsigned opcode, unsigned name);
int getCommuteRev(unsigned opcode);
int getCommuteOrig(unsigned opcode);
bool getVOP1IsSingle(unsigned opcode);
bool getVOP2IsSingle(unsigned opcode);
bool getVOP3IsSingle(unsigned opcode);
bool getMAIIsDGEMM(unsigned opcode);
bool getMAIIsGFX940XDL(unsigned opcode);
int pseudoToMCOpcode(const llvm::TargetInstrInfo *insts, int opcode);
}

using namespace llvm;

namespace {

using Words = SmallVector<StringRef>;

[[noreturn]] void fail(const Twine &message) {
  errs() << "extract: " << message << "\n";
  exit(1);
}

// The lines of anchors.txt, by their first words.
std::map<StringRef, std::vector<Words>> readAnchors(StringRef text) {
  std::map<StringRef, std::vector<Words>> anchors;
  for (StringRef line : split(text, '\n')) {
    Words words;
    line.split('#').first.split(words, ' ', -1, false);
    if (!words.empty())
      anchors[words.front()].emplace_back(words.begin() + 1, words.end());
  }
  return anchors;
}

const std::pair<MCID::Flag, const char *> GENERIC_FLAGS[] = {
    {MCID::Variadic, "VARIADIC"},       {MCID::Meta, "META"},
    {MCID::Return, "RETURN"},           {MCID::Call, "CALL"},
    {MCID::Barrier, "BARRIER"},         {MCID::Terminator, "TERMINATOR"},
    {MCID::Branch, "BRANCH"},           {MCID::MayLoad, "LOADS"},
    {MCID::MayStore, "STORES"},         {MCID::UnmodeledSideEffects, "SIDE_EFFECTS"},
    {MCID::Commutable, "COMMUTABLE"},   {MCID::Convergent, "CONVERGENT"},
    {MCID::PreISelOpcode, "GLOBAL_ISEL"},
};

// What all the generations of one LLVM build share.
class Build {
public:
  explicit Build(StringRef anchorText) : anchors(readAnchors(anchorText)) {
    std::string error;
#if LLVM_VERSION_MAJOR >= 21
    const Triple &name = triple;
#else
    const std::string &name = triple.str();
#endif
    const Target *target = TargetRegistry::lookupTarget(name, error);
    machine.reset(target->createTargetMachine(name, "", "", {}, std::nullopt));
    wave32 = subtarget("gfx1100", "+wavefrontsize32");
    wave64 = subtarget("gfx1100", "+wavefrontsize64");
    withAgprs = subtarget("gfx908", "");
    insts = wave32->getInstrInfo();
    regs = wave32->getRegisterInfo();
    printer.reset(target->createMCInstPrinter(triple, 0, deref(machine->getMCAsmInfo()), *insts, *regs));
    for (unsigned opcode = 0; opcode < insts->getNumOpcodes(); ++opcode)
      opcodes[insts->getName(opcode)] = opcode;
    nameRoles();
    nameTypes();
    nameFlags();
  }

  const TargetSubtargetInfo *subtarget(StringRef chip, StringRef features) {
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    auto *function = Function::Create(type, Function::ExternalLinkage, "probe", module);
    function->addFnAttr("target-cpu", chip);
    function->addFnAttr("target-features", features);
    return machine->getSubtargetImpl(*function);
  }

  StringRef role(unsigned opcode, unsigned index) const {
    for (const auto &[id, name] : roles)
      if (getNamedOperandIdx(opcode, id) == int(index))
        return name;
    return "Other";
  }

  bool is(unsigned opcode, StringRef flag) const {
    return any_of(flags, [&](auto &known) { return known.second == flag && hasBit(opcode, known.first); });
  }

  bool hasBit(unsigned opcode, unsigned bit) const { return insts->get(opcode).TSFlags >> bit & 1; }

  std::map<StringRef, std::vector<Words>> anchors;
  std::map<StringRef, unsigned> opcodes;
  std::map<unsigned, StringRef> roles, types, flags;
  const TargetSubtargetInfo *wave32, *wave64, *withAgprs;
  const TargetInstrInfo *insts;
  const TargetRegisterInfo *regs;
  std::unique_ptr<MCInstPrinter> printer;

private:
  template <typename T> static const T &deref(const T *pointer) { return *pointer; }
  template <typename T> static const T &deref(const T &reference) { return reference; }

  // An anchor counts only if it lists as many operands as the opcode has, so a new operand cannot shift the roles.
  void nameRoles() {
    std::set<StringRef> unplaced;
    for (const Words &line : anchors["roles"])
      unplaced.insert(line.begin() + 1, line.end());
    unplaced.erase("_");
    for (const Words &line : anchors["roles"]) {
      auto opcode = opcodes.find(line[0]);
      if (opcode == opcodes.end() || insts->get(opcode->second).getNumOperands() != line.size() - 1)
        continue;
      for (auto [index, name] : enumerate(drop_begin(line)))
        if (name != "_") {
          if (roles.try_emplace(operandName(opcode->second, index), name).first->second != name)
            fail("in anchors.txt, " + name + " of " + line[0] + " has another role elsewhere");
          unplaced.erase(name);
        }
    }
    if (!unplaced.empty())
      fail("no line of anchors.txt that has the role " + *unplaced.begin() + " fits this LLVM");
  }

  unsigned operandName(unsigned opcode, int index) const {
    for (unsigned id = 0; id <= UINT8_MAX; ++id)
      if (getNamedOperandIdx(opcode, id) == index)
        return id;
    fail("operand " + Twine(index) + " of " + insts->getName(opcode) + " has no name");
  }

  void nameTypes() {
    types = {{MCOI::OPERAND_UNKNOWN, ""}, {MCOI::OPERAND_REGISTER, ""}, {MCOI::OPERAND_IMMEDIATE, "Field"},
             {MCOI::OPERAND_MEMORY, ""}, {MCOI::OPERAND_PCREL, "Label"}};
    for (unsigned type = MCOI::OPERAND_FIRST_GENERIC; type < MCOI::OPERAND_FIRST_TARGET; ++type)
      types[type] = "";
    for (const Words &line : anchors["type"])
      for (StringRef place : drop_begin(line)) {
        auto [name, wanted] = place.split('.');
        if (auto opcode = opcodes.find(name); opcode != opcodes.end())
          for (auto [index, operand] : enumerate(insts->get(opcode->second).operands()))
            if (role(opcode->second, index) == wanted)
              types.try_emplace(operand.OperandType, line[0] == "_" ? "" : line[0]);
      }
  }

  void nameFlags() {
    for (const Words &line : anchors["flag"]) {
      unsigned bit = std::stoi(line[1].str());
      auto has = [&](StringRef name) { return opcodes.count(name) && hasBit(opcodes[name], bit); };
      if (!has(line[2]) || has(line[3]))
        fail("bit " + line[1] + " of TSFlags no longer means " + line[0] + "; see SIDefines.h and anchors.txt");
      flags[bit] = line[0];
    }
  }

  Triple triple{"amdgcn-amd-amdhsa"};
  LLVMContext context;
  Module module{"probe", context};
  std::unique_ptr<TargetMachine> machine;
};

// Prints the rows of one generation, each as SECTION, KEY, ISA and the rest, with tabs between them.
class Generation {
public:
  // `line` is GENERATION ENCODING-SUFFIX CHIP..., of which the first chip has the most opcodes.
  Generation(Build &build, const Words &line)
      : build(build), regs(*build.regs), name(line[0]), encodingSuffix(line[1]), chips(line.begin() + 2, line.end()) {
    own = build.subtarget(chips[0], has(chips[0], "true16") ? "+real-true16" : "");
    insts = own->getInstrInfo();
  }

  void print() {
    printChips();
    printRegisters();
    std::set<std::string> shapes;
    for (const auto &[opcodeName, opcode] : build.opcodes) {
      if (!appearsInMir(opcode) || !hasKnownTypes(opcode))
        continue;
      // A shape is named by its hash, so that every release and generation gives it the same name.
      std::string text = shape(opcode), key = MD5::hash(arrayRefFromStringRef(text)).digest().substr(0, 8).str();
      if (shapes.insert(text).second)
        row("shapes", key) << text << "\n";
      row("opcodes", opcodeName) << key << " " << mnemonic(opcode) << commuted(opcode) << "\n";
    }
  }

private:
  raw_ostream &row(StringRef section, const Twine &key) const {
    return outs() << section << "\t" << key << "\t" << LLVM_VERSION_MAJOR << " " << name << "\t";
  }

  bool has(StringRef chip, StringRef feature) const {
    const TargetSubtargetInfo *subtarget = build.subtarget(chip, "");
    return any_of(subtarget->getAllProcessorFeatures(), [&](const SubtargetFeatureKV &known) {
      return feature == known.Key && subtarget->hasFeature(known.Value);
    });
  }

  void printChips() const {
    for (StringRef chip : chips) {
      if (!own->isCPUStringValid(chip))
        continue;
      Words features;
      for (const Words &line : build.anchors["feature"])
        if (any_of(drop_begin(line), [&](StringRef feature) { return has(chip, feature); }))
          features.push_back(line[0]);
      row("chips", chip) << join(features, " ") << "\n";
    }
  }

  void printRegisters() const {
    for (const TargetRegisterClass *c : regs.regclasses()) {
      row("classes", number(c->getID())) << className(c) << " " << regs.getRegSizeInBits(*c) << " "
                                         << c->isAllocatable() << " |";
      for (const TargetRegisterClass *super : regs.regclasses())
        if (isDirectSuperClass(super, c))
          outs() << " " << super->getID();
      outs() << " |" << members(std::vector<MCPhysReg>(c->begin(), c->end())) << "\n";
    }
    for (unsigned index = 1; index < regs.getNumSubRegIndices(); ++index)
      row("subregs", number(index)) << regs.getSubRegIndexName(index) << " " << regs.getSubRegIdxOffset(index) << " "
                                    << regs.getSubRegIdxSize(index) << " "
                                    << regs.getSubRegIndexLaneMask(index).getAsInteger() << "\n";
    for (auto [maskName, mask] : zip(regs.getRegMaskNames(), regs.getRegMasks())) {
      std::vector<MCPhysReg> preserved;
      for (unsigned reg = 1; reg < regs.getNumRegs(); ++reg)
        if (mask[reg / 32] >> reg % 32 & 1 && isNumbered(regName(reg)) && !StringRef(regName(reg)).contains('_'))
          preserved.push_back(reg);
      row("masks", StringRef(maskName).lower()) << StringRef(members(preserved)).trim() << "\n";
    }
  }

  static std::string number(unsigned value) {
    std::string text;
    raw_string_ostream(text) << format("%04u", value);
    return text;
  }

  // MIR holds pseudo-opcodes, except that images, dual issue and DPP8 name the encoding of one generation.
  bool appearsInMir(unsigned opcode) const {
    StringRef text = insts->getName(opcode);
    bool encoded = text.starts_with("IMAGE_") || text.starts_with("V_DUAL_") || text.starts_with("V_MOV_B32_dpp8");
    return insts->get(opcode).isPseudo() || (encoded && text.ends_with(encodingSuffix));
  }

  bool hasKnownTypes(unsigned opcode) const {
    for (auto [index, operand] : enumerate(insts->get(opcode).operands()))
      if (!build.types.count(operand.OperandType)) {
        errs() << "extract: leaving out " << insts->getName(opcode) << "." << build.role(opcode, index)
               << ": anchors.txt does not name operand type " << unsigned(operand.OperandType) << "\n";
        return false;
      }
    return true;
  }

  // The opcode that encodes this one on the chip: itself when it must be expanded first, -1 when absent.
  int encoding(unsigned opcode) const { return pseudoToMCOpcode(insts, opcode); }

  bool isEncodable(unsigned opcode) const {
    return encoding(opcode) >= 0 && !insts->get(encoding(opcode)).isPseudo();
  }

  // Whether assembly spells the encoding out, as in v_add_f32_e64.
  bool takesSuffix(unsigned opcode) const {
    unsigned real = encoding(opcode);
    auto is = [&](StringRef flag) { return build.is(real, flag); };
    if (is("VOP3"))
      return !getVOP3IsSingle(real);
    return is("VOPC") || (is("VOP1") && !getVOP1IsSingle(real)) || (is("VOP2") && !getVOP2IsSingle(real));
  }

  StringRef mnemonic(unsigned opcode) const {
    if (!isEncodable(opcode))
      return encoding(opcode) < 0 ? "unavailable" : "pseudo";
    MCInst inst;
    inst.setOpcode(encoding(opcode));
    StringRef text = StringRef(build.printer->getMnemonic(inst).first).trim().split(' ').first;
    text.consume_back("_e32") || text.consume_back("_e64");
    return text.empty() ? "pseudo" : text;
  }

  std::string commuted(unsigned opcode) const {
    int reversed = std::max(getCommuteRev(opcode), getCommuteOrig(opcode));
    return reversed >= 0 && unsigned(reversed) != opcode ? " " + insts->getName(reversed).str() : "";
  }

  bool isMatrixProduct(unsigned opcode) const {
    return build.is(opcode, "MAI") && !insts->getName(opcode).contains("ACCVGPR") && isEncodable(opcode);
  }

  // How long a matrix product occupies its unit. It is 0 where that depends on the operands.
  unsigned passes(unsigned opcode) const {
    const MCSchedModel &model = own->getSchedModel();
    const MCSchedClassDesc *timing = model.getSchedClassDesc(insts->get(opcode).getSchedClass());
    return timing->isValid() && !timing->isVariant() ? MCSchedModel::computeInstrLatency(*own, *timing) : 0;
  }

  std::string shape(unsigned opcode) const {
    const MCInstrDesc &desc = insts->get(opcode);
    unsigned size = insts->get(isEncodable(opcode) ? encoding(opcode) : opcode).getSize();
    std::string text = std::to_string(size) + " " + std::to_string(desc.getNumDefs());
    text += isMatrixProduct(opcode) ? " " + std::to_string(passes(opcode)) + " |" : " |";
    for (const auto &[bit, flag] : build.flags)
      if (build.hasBit(opcode, bit))
        text += " " + flag.str();
    for (const auto &[bit, flag] : GENERIC_FLAGS)
      if (desc.getFlags() >> bit & 1)
        text += std::string(" ") + flag;
    if (isEncodable(opcode) && takesSuffix(opcode))
      text += " SUFFIXED";
    if (isMatrixProduct(opcode) && getMAIIsDGEMM(opcode))
      text += " DGEMM";
    else if (isMatrixProduct(opcode) && (!own->checkFeatures("+gfx940-insts") || getMAIIsGFX940XDL(opcode)))
      text += " XDL";
    text += " |";
    for (unsigned index = 0; index < desc.getNumOperands(); ++index)
      text += " " + operand(desc, index);
    return text + " |" + registers(desc.implicit_defs()) + " |" + registers(desc.implicit_uses());
  }

  std::string operand(const MCInstrDesc &desc, unsigned index) const {
    std::string text = build.role(desc.getOpcode(), index).str() + operandClass(desc, index);
    if (StringRef type = build.types[desc.operands()[index].OperandType]; !type.empty())
      text += ":" + type.str();
    if (int tie = desc.getOperandConstraint(index, MCOI::TIED_TO); tie >= 0)
      text += ":tied" + std::to_string(tie);
    if (desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)
      text += ":early";
    return text;
  }

  // A thread mask gets its class for both wave sizes, even on a chip that has only one. That is what marks it.
  std::string operandClass(const MCInstrDesc &desc, unsigned index) const {
#if LLVM_VERSION_MAJOR >= 22
    auto on = [&](const TargetSubtargetInfo *chip) { return chip->getInstrInfo()->getRegClass(desc, index); };
    const TargetRegisterClass *narrow = on(build.wave32), *wide = on(build.wave64);
    if (narrow && wide && narrow != wide)
      return ":=" + className(narrow) + "/" + className(wide);
    // On a chip with no AGPRs, LLVM has no class for an operand that takes them, such as the result of an MFMA.
    const TargetRegisterClass *known = on(own) ? on(own) : on(build.withAgprs);
    return known ? ":=" + className(known) : "";
#else
    // Earlier releases have one class for all chips, and classes of their own for thread masks.
    const MCOperandInfo &info = desc.operands()[index];
    if (info.RegClass < 0 || info.isLookupPtrRegClass())
      return "";
    std::string listed = className(regs.getRegClass(info.RegClass));
    if (listed == "sreg_1" || listed == "sreg_1_xexec")
      return listed == "sreg_1" ? ":=sreg_32/sreg_64" : ":=sreg_32_xexec/sreg_64_xexec";
    // They leave it to code that a memory operand takes AGPRs only on chips that have them.
    if (StringRef width = listed; width.consume_front("av_") && !own->checkFeatures("+mai-insts") &&
                                  !build.is(desc.getOpcode(), "MAI") && !build.is(desc.getOpcode(), "SPILL"))
      return ":=" + ((width == "32" ? "vgpr_" : "vreg_") + width).str();
    return ":=" + listed;
#endif
  }

  std::string regName(MCPhysReg reg) const { return StringRef(regs.getName(reg)).lower(); }

  std::string className(const TargetRegisterClass *c) const { return StringRef(regs.getRegClassName(c)).lower(); }

  std::string registers(ArrayRef<MCPhysReg> list) const {
    std::string text;
    for (MCPhysReg reg : list)
      text += " " + regName(reg);
    return text;
  }

  bool isDirectSuperClass(const TargetRegisterClass *super, const TargetRegisterClass *c) const {
    return super->hasSubClass(c) && none_of(regs.regclasses(), [&](const TargetRegisterClass *between) {
      return super->hasSubClass(between) && between->hasSubClass(c) && !between->hasSubClass(super) &&
             !c->hasSubClass(between);
    });
  }

  static bool isNumbered(StringRef reg) {
    return is_contained({"sgpr", "vgpr", "agpr", "ttmp"}, reg.take_front(4)) && reg.size() > 4 && isDigit(reg[4]);
  }

  // Numbered registers as runs FILE:FIRST:LAST:STEP of their first dwords, and the others by name.
  std::string members(ArrayRef<MCPhysReg> list) const {
    std::map<std::string, std::set<unsigned>> numbered;
    std::string text;
    for (MCPhysReg reg : list) {
      std::string spelled = regName(reg);
      if (isNumbered(spelled))
        numbered[spelled.substr(0, 4)].insert(std::stoi(spelled.substr(4)));
      else
        text += " " + spelled;
    }
    for (const auto &[file, numbers] : numbered)
      for (auto next = numbers.begin(); next != numbers.end();) {
        unsigned first = *next++, last = first, step = next == numbers.end() ? 1 : *next - first;
        for (; next != numbers.end() && *next == last + step; ++next)
          last = *next;
        text += " " + file + ":" + std::to_string(first) + ":" + std::to_string(last) + ":" + std::to_string(step);
      }
    return text;
  }

  Build &build;
  const TargetRegisterInfo &regs;
  StringRef name, encodingSuffix;
  Words chips;
  const TargetSubtargetInfo *own;
  const TargetInstrInfo *insts;
};

} // namespace

int main(int argc, char **argv) {
  if (argc != 2)
    fail("usage: extract ANCHORS");
  auto anchors = MemoryBuffer::getFile(argv[1]);
  if (!anchors)
    fail(Twine(argv[1]) + ": " + anchors.getError().message());
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  Build build((*anchors)->getBuffer());
  for (const Words &line : build.anchors["generation"])
    Generation(build, line).print();
}
