// Writes the tables for one chip from LLVM's description of AMDGPU.
// `tools/extract/run` builds it and says what each table holds.

#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

#include <map>
#include <set>
#include <string>

static_assert(LLVM_VERSION_MAJOR == 22, "check OPERAND_TYPES and TARGET_FLAGS against this release's SIDefines.h");

extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTarget();
void LLVMInitializeAMDGPUTargetMC();
}

// The static libraries export these, but the installed headers do not declare them.
namespace llvm {
namespace AMDGPU {
enum class OpName : uint8_t;
OpName getOperandIdxName(uint16_t opcode, int16_t index);
int getCommuteRev(uint16_t opcode);
int getCommuteOrig(uint16_t opcode);
bool getVOP1IsSingle(unsigned opcode);
bool getVOP2IsSingle(unsigned opcode);
bool getVOP3IsSingle(unsigned opcode);
} // namespace AMDGPU
class SIInstrInfo {
public:
  int pseudoToMCOpcode(int opcode) const;
};
} // namespace llvm

using namespace llvm;

namespace {

// LLVM numbers operand roles without naming them, so each is named from an opcode that has it.
const std::pair<const char *, const char *> ROLE_ANCHORS[] = {
    {"V_ADD_F32_e64_dpp", "Vdst Old Src0Mods Src0 Src1Mods Src1 Clamp Omod DppCtrl RowMask BankMask BoundCtrl"},
    {"V_MOV_B32_dpp8_gfx11", "_ _ _ Dpp8 FetchInactive"},
    {"V_PK_FMA_F16", "_ _ _ _ _ Src2Mods Src2 _ OpSel OpSelHi NegLo NegHi"},
    {"V_SWAP_B32", "_ Vdst1"},
    {"V_WRITELANE_B32", "_ _ _ VdstIn"},
    {"V_DUAL_FMAC_F32_e32_X_FMAC_F32_e32_gfx11", "VdstX VdstY Src0X Src1X Src2X Src0Y Src1Y Src2Y"},
    {"V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx11", "_ _ _ _ ImmX"},
    {"S_FMAAK_F32", "Sdst _ _ Imm"},
    {"S_BITSET0_B32", "_ _ SdstIn"},
    {"S_MOVK_I32", "_ Simm16"},
    {"S_LOAD_DWORD_SGPR_IMM", "_ Sbase Soffset Offset Cpol"},
    {"BUFFER_ATOMIC_ADD_BOTHEN_RTN", "Vdata VdataIn Vaddr Srsrc"},
    {"BUFFER_LOAD_DWORD_OFFEN", "_ _ _ _ _ _ Swz"},
    {"TBUFFER_LOAD_FORMAT_X_OFFEN", "_ _ _ _ _ Format"},
    {"GLOBAL_LOAD_DWORD_SADDR", "_ Saddr"},
    {"DS_WRITE2_B32_gfx9", "Addr Data0 Data1 Offset0 Offset1 Gds"},
    {"IMAGE_SAMPLE_V1_V1_gfx11", "_ Vaddr0 _ Ssamp"},
    {"SI_CALL", "Dst _ Callee"},
    {"SI_INDIRECT_DST_V1", "_ Vector Index _ Value"},
};

// By LLVM's numbers, which the installed headers do not name either.
const std::map<unsigned, const char *> OPERAND_TYPES = {
    {4, "Label"},         {13, "I32"},         {14, "I64"},          {15, "I16"},
    {16, "F32"},          {17, "F64"},         {18, "BF16"},         {19, "F16"},
    {20, "V2BF16"},       {21, "V2F16"},       {22, "V2F16"},        {23, "V2I16"},
    {27, "I16:inline"},   {28, "I32:inline"},  {29, "I64:inline"},   {30, "BF16:inline"},
    {31, "F16:inline"},   {32, "F32:inline"},  {33, "F64:inline"},   {34, "V2I16:inline"},
    {35, "V2BF16:inline"}, {36, "V2F16:inline"}, {41, "I32:inline"},  {42, "F32:inline"},
    {43, "F64:inline"},   {44, "I64:inline"},
    {1, "Field"},         {38, "Field"},       {39, "Field"},        {45, "Field"},
};

// Bits of an opcode's TSFlags.
enum : unsigned { VOP1 = 7, VOP2 = 8, VOPC = 9, VOP3 = 10 };

const std::pair<unsigned, const char *> TARGET_FLAGS[] = {
    {0, "SALU"},    {1, "VALU"},      {2, "SOP1"},    {3, "SOP2"},           {4, "SOPC"},
    {5, "SOPK"},    {6, "SOPP"},      {VOP1, "VOP1"}, {VOP2, "VOP2"},        {VOPC, "VOPC"},
    {VOP3, "VOP3"}, {12, "VOP3P"},    {14, "SDWA"},   {15, "DPP"},           {16, "TRANS"},
    {17, "MUBUF"},  {18, "MTBUF"},    {19, "SMEM"},   {20, "IMAGE"},         {23, "EXPORT"},
    {24, "FLAT"},   {25, "DS"},       {26, "SPILL"},  {28, "LDSDIR"},        {29, "VINTERP"},
    {42, "OP_SEL"}, {51, "GLOBAL"},   {55, "DOT"},    {56, "SCRATCH"},       {57, "ATOMIC"},
    {58, "ATOMIC"}, {59, "WMMA"},     {61, "NEVER_UNIFORM"},                 {62, "GWS"},
    {35, "DERIVATIVES"},              {36, "EXACT"},
};

const std::pair<MCID::Flag, const char *> GENERIC_FLAGS[] = {
    {MCID::Variadic, "VARIADIC"},       {MCID::Meta, "META"},
    {MCID::Return, "RETURN"},           {MCID::Call, "CALL"},
    {MCID::Barrier, "BARRIER"},         {MCID::Terminator, "TERMINATOR"},
    {MCID::Branch, "BRANCH"},           {MCID::MayLoad, "LOADS"},
    {MCID::MayStore, "STORES"},         {MCID::UnmodeledSideEffects, "SIDE_EFFECTS"},
    {MCID::Commutable, "COMMUTABLE"},   {MCID::Convergent, "CONVERGENT"},
    {MCID::PreISelOpcode, "GLOBAL_ISEL"},
};

// MIR holds pseudo-opcodes, except that images, dual issue and DPP8 name the encoding of one generation.
// Each row has the start of a chip's name, and the end of the names of those opcodes.
const std::pair<const char *, const char *> ENCODING_SUFFIXES[] = {
    {"gfx9", "_gfx90a"}, {"gfx10", "_gfx10"}, {"gfx11", "_gfx11"}, {"gfx12", "_gfx12"},
};

class Extractor {
public:
  explicit Extractor(StringRef chip) {
    for (const auto &[prefix, suffix] : ENCODING_SUFFIXES)
      if (chip.starts_with(prefix))
        encodingSuffix = suffix;
    std::string error;
    const Target *target = TargetRegistry::lookupTarget(triple, error);
    machine.reset(target->createTargetMachine(triple, chip, "", {}, std::nullopt));
    if (encodingSuffix.empty() || !machine->getMCSubtargetInfo()->isCPUStringValid(chip))
      reportFatalUsageError("cannot make tables for " + chip);
    bool hasTrue16 = machine->getMCSubtargetInfo()->checkFeatures("+true16");
    const TargetSubtargetInfo *own = subtarget(chip, hasTrue16 ? "+real-true16" : "");
    insts = own->getInstrInfo();
    regs = own->getRegisterInfo();
    wave32 = subtarget("gfx1100", "+wavefrontsize32")->getInstrInfo();
    wave64 = subtarget("gfx1100", "+wavefrontsize64")->getInstrInfo();
    withAgprs = subtarget("gfx908", "")->getInstrInfo();
    printer.reset(target->createMCInstPrinter(triple, 0, *machine->getMCAsmInfo(), *insts, *regs));
    nameRoles();
  }

  // Both tables are sorted by their first words, since mirlane finds a line by binary search.
  void printOpcodes(raw_ostream &opcodes, raw_ostream &shapes) const {
    std::map<StringRef, unsigned> byName;
    for (unsigned opcode = 0; opcode < insts->getNumOpcodes(); ++opcode)
      if (appearsInMir(opcode))
        byName[insts->getName(opcode)] = opcode;
    std::map<std::string, unsigned> shapeNumbers;
    for (const auto &[name, opcode] : byName) {
      auto [entry, isNew] = shapeNumbers.try_emplace(shape(opcode), shapeNumbers.size());
      const auto &[text, number] = *entry;
      if (isNew)
        shapes << format("%04u ", number) << text << "\n";
      opcodes << name << format(" %04u ", number) << mnemonic(opcode) << commuted(opcode) << "\n";
    }
  }

  void printClasses(raw_ostream &out) const {
    for (const TargetRegisterClass *c : regs->regclasses()) {
      out << className(c) << " " << regs->getRegSizeInBits(*c) << " " << c->isAllocatable() << " |";
      for (const TargetRegisterClass *super : regs->regclasses())
        if (isDirectSuperClass(super, c))
          out << " " << super->getID();
      out << " |" << members(c) << "\n";
    }
  }

  void printSubRegs(raw_ostream &out) const {
    for (unsigned index = 1; index < regs->getNumSubRegIndices(); ++index)
      out << regs->getSubRegIndexName(index) << " " << regs->getSubRegIdxOffset(index) << " "
          << regs->getSubRegIdxSize(index) << " " << regs->getSubRegIndexLaneMask(index).getAsInteger() << "\n";
  }

private:
  const TargetSubtargetInfo *subtarget(StringRef chip, StringRef features) {
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    auto *function = Function::Create(type, Function::ExternalLinkage, "probe", module);
    function->addFnAttr("target-cpu", chip);
    function->addFnAttr("target-features", features);
    return machine->getSubtargetImpl(*function);
  }

  void nameRoles() {
    for (const auto &[anchor, list] : ROLE_ANCHORS) {
      unsigned opcode = 0;
      while (insts->getName(opcode) != anchor)
        if (++opcode == insts->getNumOpcodes())
          report_fatal_error(Twine("no opcode ") + anchor);
      SmallVector<StringRef> names;
      StringRef(list).split(names, ' ');
      for (auto [index, name] : enumerate(names))
        if (name != "_")
          roles[AMDGPU::getOperandIdxName(opcode, index)] = name;
    }
  }

  bool appearsInMir(unsigned opcode) const {
    StringRef name = insts->getName(opcode);
    bool encoded = name.starts_with("IMAGE_") || name.starts_with("V_DUAL_") || name.starts_with("V_MOV_B32_dpp8");
    return insts->get(opcode).isPseudo() || (encoded && name.ends_with(encodingSuffix));
  }

  // The opcode that encodes this one on the chip: itself when it must be expanded first, -1 when absent.
  int encoding(unsigned opcode) const {
    return reinterpret_cast<const SIInstrInfo *>(insts)->pseudoToMCOpcode(opcode);
  }

  bool isEncodable(unsigned opcode) const {
    return encoding(opcode) >= 0 && !insts->get(encoding(opcode)).isPseudo();
  }

  // Whether assembly spells the encoding out, as in v_add_f32_e64.
  bool takesSuffix(unsigned opcode) const {
    unsigned real = encoding(opcode);
    auto is = [&](unsigned bit) { return insts->get(real).TSFlags >> bit & 1; };
    if (is(VOP3))
      return !AMDGPU::getVOP3IsSingle(real);
    return is(VOPC) || (is(VOP1) && !AMDGPU::getVOP1IsSingle(real)) || (is(VOP2) && !AMDGPU::getVOP2IsSingle(real));
  }

  StringRef mnemonic(unsigned opcode) const {
    if (!isEncodable(opcode))
      return encoding(opcode) < 0 ? "unavailable" : "pseudo";
    MCInst inst;
    inst.setOpcode(encoding(opcode));
    StringRef text = StringRef(printer->getMnemonic(inst).first).trim().split(' ').first;
    text.consume_back("_e32") || text.consume_back("_e64");
    return text.empty() ? "pseudo" : text;
  }

  std::string commuted(unsigned opcode) const {
    int reversed = std::max(AMDGPU::getCommuteRev(opcode), AMDGPU::getCommuteOrig(opcode));
    return reversed >= 0 && unsigned(reversed) != opcode ? " " + insts->getName(reversed).str() : "";
  }

  std::string shape(unsigned opcode) const {
    const MCInstrDesc &desc = insts->get(opcode);
    unsigned size = insts->get(isEncodable(opcode) ? encoding(opcode) : opcode).getSize();
    std::string text = std::to_string(size) + " " + std::to_string(desc.getNumDefs()) + " |";
    for (const auto &[bit, name] : TARGET_FLAGS)
      if (desc.TSFlags >> bit & 1)
        text += std::string(" ") + name;
    for (const auto &[bit, name] : GENERIC_FLAGS)
      if (desc.getFlags() >> bit & 1)
        text += std::string(" ") + name;
    if (isEncodable(opcode) && takesSuffix(opcode))
      text += " SUFFIXED";
    text += " |";
    for (unsigned index = 0; index < desc.getNumOperands(); ++index)
      text += " " + operand(desc, index);
    return text + " |" + registers(desc.implicit_defs()) + " |" + registers(desc.implicit_uses());
  }

  std::string operand(const MCInstrDesc &desc, unsigned index) const {
    auto role = roles.find(AMDGPU::getOperandIdxName(desc.getOpcode(), index));
    std::string text = role == roles.end() ? "Other" : role->second.str();
    unsigned type = desc.operands()[index].OperandType;
    text += operandClass(desc, index);
    if (auto known = OPERAND_TYPES.find(type); known != OPERAND_TYPES.end())
      text += std::string(":") + known->second;
    if (int tie = desc.getOperandConstraint(index, MCOI::TIED_TO); tie >= 0)
      text += ":tied" + std::to_string(tie);
    if (desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)
      text += ":early";
    return text;
  }

  std::string operandClass(const MCInstrDesc &desc, unsigned index) const {
    // A thread mask gets its class for both wave sizes, even on a chip that has only one. That is what marks it.
    const TargetRegisterClass *narrow = wave32->getRegClass(desc, index), *wide = wave64->getRegClass(desc, index);
    if (narrow && wide && narrow != wide)
      return ":=" + className(narrow) + "/" + className(wide);
    // On a chip with no AGPRs, LLVM has no class for an operand that takes them, such as the result of an MFMA.
    const TargetRegisterClass *own = insts->getRegClass(desc, index);
    const TargetRegisterClass *known = own ? own : withAgprs->getRegClass(desc, index);
    return known ? ":=" + className(known) : "";
  }

  std::string registers(ArrayRef<MCPhysReg> list) const {
    std::string text;
    for (MCPhysReg reg : list)
      text += " " + StringRef(regs->getName(reg)).lower();
    return text;
  }

  std::string className(const TargetRegisterClass *c) const {
    return StringRef(regs->getRegClassName(c)).lower();
  }

  bool isDirectSuperClass(const TargetRegisterClass *super, const TargetRegisterClass *c) const {
    return super->hasSubClass(c) && none_of(regs->regclasses(), [&](const TargetRegisterClass *between) {
      return super->hasSubClass(between) && between->hasSubClass(c) && !between->hasSubClass(super) &&
             !c->hasSubClass(between);
    });
  }

  // Numbered registers as FILE:FIRST:LAST:STEP of their first dwords, and the others by name.
  std::string members(const TargetRegisterClass *c) const {
    std::map<std::string, std::set<unsigned>> numbered;
    std::string text;
    for (MCPhysReg reg : *c) {
      std::string name = StringRef(regs->getName(reg)).lower();
      StringRef file = StringRef(name).take_front(4), rest = StringRef(name).substr(4);
      unsigned number = 0;
      if (is_contained({"sgpr", "vgpr", "agpr", "ttmp"}, file) && !rest.consumeInteger(10, number))
        numbered[file.str()].insert(number);
      else
        text += " " + name;
    }
    for (const auto &[file, numbers] : numbered) {
      unsigned first = *numbers.begin(), last = *numbers.rbegin();
      unsigned step = numbers.size() > 1 ? *std::next(numbers.begin()) - first : 1;
      for (auto [index, number] : enumerate(numbers))
        if (number != first + index * step)
          report_fatal_error(Twine("the registers of ") + className(c) + " are not evenly spaced");
      text += " " + file + ":" + std::to_string(first) + ":" + std::to_string(last) + ":" + std::to_string(step);
    }
    return text;
  }

  Triple triple{"amdgcn-amd-amdhsa"};
  LLVMContext context;
  Module module{"probe", context};
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<MCInstPrinter> printer;
  StringRef encodingSuffix;
  const TargetInstrInfo *insts, *wave32, *wave64, *withAgprs;
  const TargetRegisterInfo *regs;
  std::map<AMDGPU::OpName, StringRef> roles;
};

} // namespace

int main(int argc, char **argv) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  if (argc != 3) {
    errs() << "usage: extract CHIP FOLDER\n";
    return 2;
  }
  Extractor extractor(argv[1]);
  auto create = [&](StringRef table) {
    std::error_code error;
    auto file = std::make_unique<raw_fd_ostream>((Twine(argv[2]) + "/" + table + ".txt").str(), error);
    if (error)
      reportFatalUsageError(Twine(argv[2]) + ": " + error.message());
    return file;
  };
  extractor.printOpcodes(*create("opcodes"), *create("shapes"));
  extractor.printClasses(*create("classes"));
  extractor.printSubRegs(*create("subregs"));
}
