//! The options that give a run its launch size, arguments, registers and memory.

use std::path::{Path, PathBuf};

use super::input;
use crate::interp::{Address, Bytes, Interface, Location, NumberType, Parameter, Region, RegisterValue, Space, State};
use crate::interp::{from_hex, parse_integer};
use crate::ir::Convention;
use crate::llvm_ir::{TypeKind, address_space};
use crate::semantics::{BitVector, Word};
use crate::source::Diagnostic;
use crate::target::File;

const MAX_BUFFER_BYTES: usize = 1 << 26;

#[derive(clap::Args)]
#[command(next_help_heading = "Inputs")]
pub(super) struct LaunchArgs {
    /// A JSON file with the launch, registers and memory. The other input options add to it
    #[arg(long, value_name = "STATE.json")]
    pub state: Option<PathBuf>,
    /// The threads in the workgroup [default: the state's, or one wave]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// The bytes of LDS that the launch adds to those that the kernel declares
    #[arg(long, value_name = "BYTES")]
    dynamic_lds: Option<u32>,
    /// The next argument: TYPE:V[,V...], or a pointer to buf:FILE, buf:TYPE:V[,V...], buf:hex:BYTES or zeros:SIZE
    #[arg(long = "arg", value_name = "ARG", value_parser = argument)]
    arguments: Vec<Argument>,
    /// A register, with one value or one for each thread: '$sgpr0=7', '$vgpr0=f16:1.5,2.5'
    #[arg(long = "set", value_name = "REG=VALUE", value_parser = setting)]
    settings: Vec<RegisterValue>,
}

#[derive(Clone)]
enum Argument {
    Values(NumberType, Vec<u64>),
    Buffer(Bytes),
    File(PathBuf),
}

/// `TYPE:V,V`, if `text` starts with a type.
fn typed_values(text: &str) -> Option<Result<(NumberType, Vec<u64>), String>> {
    let (ty, values) = text.split_once(':')?;
    let ty: NumberType = ty.parse().ok()?;
    Some(values_of(ty, values).map(|values| (ty, values)))
}

fn values_of(ty: NumberType, list: &str) -> Result<Vec<u64>, String> {
    list.split(',').map(|value| ty.parse(value.trim())).collect()
}

fn bytes_of(ty: NumberType, values: &[u64]) -> Bytes {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bits() as usize / 8)).map(Some).collect()
}

fn argument(text: &str) -> Result<Argument, String> {
    let (kind, rest) =
        text.split_once(':').ok_or("expected TYPE:VALUE, such as `i32:7`, `buf:in.bin` or `zeros:256`")?;
    match (kind, rest.strip_prefix("hex:")) {
        ("buf", Some(hex)) => from_hex(hex).map(Argument::Buffer),
        ("buf", None) => match typed_values(rest).transpose()? {
            Some((ty, values)) => Ok(Argument::Buffer(bytes_of(ty, &values))),
            None => Ok(Argument::File(rest.into())),
        },
        ("zeros", _) => match parse_integer(rest).and_then(|size| usize::try_from(size).ok()) {
            Some(size @ ..=MAX_BUFFER_BYTES) => Ok(Argument::Buffer(vec![Some(0); size])),
            _ => Err(format!("expected a size of at most {MAX_BUFFER_BYTES} bytes")),
        },
        _ => {
            let ty = kind.parse()?;
            values_of(ty, rest).map(|values| Argument::Values(ty, values))
        }
    }
}

fn setting(text: &str) -> Result<RegisterValue, String> {
    let (name, values) = text.split_once('=').ok_or("expected REG=VALUE, such as '$sgpr0=7'")?;
    if name.is_empty() {
        return Err("no register before `=`; use single quotes, or the shell takes `$sgpr0` for a variable".into());
    }
    let values: Vec<i128> = match typed_values(values).transpose()? {
        Some((_, values)) => values.into_iter().map(i128::from).collect(),
        None => {
            let integer = |value: &str| {
                parse_integer(value.trim())
                    .ok_or(format!("`{value}` is not a whole number; for a float write `f32:{value}`"))
            };
            values.split(',').map(integer).collect::<Result<_, _>>()?
        }
    };
    RegisterValue::new(&format!("${}", name.trim_start_matches('$')), &values)
}

impl LaunchArgs {
    pub fn is_given(&self) -> bool {
        let has_launch = self.state.is_some() || self.threads.is_some() || self.dynamic_lds.is_some();
        has_launch || !self.arguments.is_empty() || !self.settings.is_empty()
    }

    pub fn state(&self, interface: &Interface, wave_threads: u32) -> Result<State, Diagnostic> {
        let mut state = match &self.state {
            Some(path) => State::parse(input::read(path)?)?,
            None => State { threads: interface.usual_threads(wave_threads), ..State::new(1) },
        };
        let listed = self.settings.iter().map(|setting| setting.values.len() as u32).find(|&count| count > 1);
        if let Some(threads) = self.threads.or(listed.filter(|_| self.state.is_none())) {
            state.threads = [threads, 1, 1];
        }
        if !self.arguments.is_empty() {
            state.check().map_err(|(_, message)| Diagnostic::bad_input(message))?;
            pass_arguments(&mut state, interface, self.arguments.clone())?;
        }
        state.registers.extend(self.settings.iter().cloned());
        state.dynamic_lds = self.dynamic_lds.unwrap_or(state.dynamic_lds);
        state.check().map_err(|(_, message)| Diagnostic::bad_input(message))?;
        if !state.kernarg.is_empty() && !interface.takes_kernarg() {
            let help = "only a kernel whose machineFunctionInfo has argumentInfo does; give this function registers";
            return Err(Diagnostic::bad_input("the function does not take kernel arguments").with_help(help));
        }
        Ok(state)
    }
}

fn pass_arguments(state: &mut State, interface: &Interface, arguments: Vec<Argument>) -> Result<(), Diagnostic> {
    if let Some(count) = interface.parameters.as_ref().map(Vec::len).filter(|&count| count != arguments.len()) {
        return Err(Diagnostic::bad_input(format!(
            "the function takes {count} arguments, and --arg gives {}",
            arguments.len()
        )));
    }
    state.kernarg.clear();
    let mut vgprs = (0..32).map(|number| File::VGPR.get(number));
    for (index, argument) in arguments.into_iter().enumerate() {
        let parameter = interface.parameters.as_ref().map(|parameters| &parameters[index]);
        let (ty, values) = match argument {
            Argument::Values(ty, values) => (ty, values),
            Argument::Buffer(bytes) => add_buffer(state, interface, parameter, bytes),
            Argument::File(path) => add_buffer(state, interface, parameter, read_buffer(&path)?),
        };
        let bytes = bytes_of(ty, &values);
        let wanted =
            parameter.map(|parameter| parameter.ty.kind.bits().map_or(parameter.ty.size, |bits| bits.div_ceil(8)));
        if let Some(wanted) = wanted.filter(|&wanted| wanted != bytes.len() as u64) {
            return Err(Diagnostic::bad_input(format!(
                "argument {} has {wanted} bytes, and --arg gives it {}",
                index + 1,
                bytes.len()
            )));
        }
        let location =
            parameter.map(|parameter| parameter.location.clone()).unwrap_or_else(|| match interface.convention {
                Convention::Kernel => {
                    Location::Kernarg(state.kernarg.len().next_multiple_of(bytes.len().next_power_of_two()) as u64)
                }
                _ => Location::Registers(vgprs.by_ref().take(bytes.len().div_ceil(4)).collect()),
            });
        write_argument(state, &location, parameter, &bytes).ok_or_else(|| {
            let message =
                format!("argument {} is passed on the stack, or starts past 64 KiB of kernel arguments", index + 1);
            Diagnostic::unsupported(message).with_help("give it in a state file")
        })?;
    }
    Ok(())
}

/// Writes one argument to its registers or its offset among the kernel arguments. Fails if it does not fit there.
fn write_argument(
    state: &mut State,
    location: &Location,
    parameter: Option<&Parameter>,
    bytes: &[Option<u8>],
) -> Option<()> {
    match location {
        Location::Kernarg(offset) => {
            // Padding is zero, since code loads whole dwords.
            state.kernarg.resize(usize::from(u16::try_from(*offset).ok()?), Some(0));
            state.kernarg.extend(bytes);
        }
        Location::Registers(registers) => {
            let kind = parameter.map(|parameter| &parameter.ty.kind);
            let has_byte_elements = matches!(kind, Some(TypeKind::Vector(_, element)) if element.size == 1);
            let parts = bytes.chunks(if has_byte_elements { 1 } else { 4 });
            (parts.len() <= registers.len()).then_some(())?;
            for (part, &reg) in parts.zip(registers) {
                let value =
                    Word::defined(part.iter().flatten().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
                let is_signed = parameter.is_some_and(|parameter| parameter.extension == Some(true));
                let value = if is_signed { value.sign_extended(8 * part.len() as u32) } else { value };
                state.registers.push(RegisterValue { reg, values: vec![value.low(32).bits] });
            }
        }
    }
    Some(())
}

/// Puts `bytes` after all the memory that there is so far, and returns a pointer to them.
fn add_buffer(
    state: &mut State,
    interface: &Interface,
    parameter: Option<&Parameter>,
    bytes: Bytes,
) -> (NumberType, Vec<u64>) {
    let (spaces, first, alignment, bits) = match parameter.map(|parameter| &parameter.ty.kind) {
        Some(&TypeKind::Pointer(address_space::LDS)) => (vec![Space::Local], interface.lds_bytes, 256, 32),
        Some(&TypeKind::Pointer(address_space::SCRATCH)) => {
            ((0..state.thread_count()).map(Space::Private).collect(), 1, 256, 32)
        }
        _ => (vec![Space::Global], 1, 1 << 32, 64),
    };
    let ends = state
        .memory
        .iter()
        .filter(|region| spaces.contains(&region.start.space))
        .map(|region| region.last().offset.saturating_add(2));
    let offset = ends.fold(first, u64::max).checked_next_multiple_of(alignment).unwrap_or(0);
    state
        .memory
        .extend(spaces.into_iter().map(|space| Region { start: Address { space, offset }, bytes: bytes.clone() }));
    (NumberType::Unsigned(bits), vec![offset])
}

fn read_buffer(path: &Path) -> Result<Bytes, Diagnostic> {
    match input::read_bytes(path, MAX_BUFFER_BYTES + 1)? {
        bytes if bytes.len() <= MAX_BUFFER_BYTES => Ok(bytes.into_iter().map(Some).collect()),
        _ => Err(Diagnostic::bad_input(format!("{} is larger than the limit of 64 MiB for a buffer", path.display()))),
    }
}
