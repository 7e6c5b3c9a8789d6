//! A function's parameters, and where a kernel finds its arguments.

use nom::Parser;
use nom::combinator::{consumed, opt};
use nom::multi::{many_till, separated_list0};
use nom::sequence::delimited;

use super::attributes::attribute;
use super::lexical::{alignment, keyword, name, punctuation, skip_whitespace};
use super::{Attributes, IrModule, Type};
use crate::source::token::{Parse, expect};

#[derive(Clone, Debug)]
pub(crate) struct Prototype<'s> {
    pub result: Type,
    pub parameters: Vec<Parameter<'s>>,
    /// The rest of the header, where metadata is attached.
    pub(super) tail: &'s str,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter<'s> {
    /// With its escapes. A numbered parameter has none.
    pub name: Option<&'s str>,
    /// The name or number as the text has it, with its sigil.
    pub(super) spelling: Option<&'s str>,
    pub ty: Type,
    /// What `align` says of the memory that a pointer leads to.
    pub align: Option<u64>,
    /// How many bytes `dereferenceable` promises there.
    pub dereferenceable: u64,
    /// The type of `byref(...)`: the argument itself lies in the kernel-argument segment.
    pub by_reference: Option<Type>,
    /// The bounds of `range`: from the first up to the second, which is left out, perhaps wrapping round.
    pub range: Option<[i128; 2]>,
    /// The words of `nofpclass`, such as `nan ninf`.
    pub excluded_classes: &'s str,
    pub attributes: Attributes<'s>,
}

impl Parameter<'_> {
    /// Whether the parameter has an attribute such as `inreg`, `zeroext` or `noalias`.
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.has(attribute)
    }
}

/// The explicit part of a kernel-argument segment.
pub(crate) struct KernelArguments<'p> {
    pub arguments: Vec<KernelArgument<'p>>,
    pub size: u64,
    pub align: u64,
}

pub(crate) struct KernelArgument<'p> {
    pub parameter: &'p Parameter<'p>,
    /// What lies at `offset`.
    pub ty: &'p Type,
    pub offset: u64,
}

impl Prototype<'_> {
    pub fn kernel_arguments(&self) -> KernelArguments<'_> {
        let mut layout = KernelArguments { arguments: Vec::new(), size: 0, align: 1 };
        for parameter in &self.parameters {
            let (ty, align) = match &parameter.by_reference {
                Some(ty) => (ty, parameter.align.unwrap_or(ty.align)),
                None => (&parameter.ty, parameter.ty.align),
            };
            let offset = layout.size.next_multiple_of(align);
            layout.arguments.push(KernelArgument { parameter, ty, offset });
            // The cap only keeps absurd prototypes from overflowing.
            (layout.size, layout.align) = ((offset + ty.size).min(1 << 62), layout.align.max(align));
        }
        layout
    }
}

impl<'s> IrModule<'s> {
    /// `define internal noundef half @f(ptr addrspace(1) noalias %p, i32 inreg %0) #0`
    pub(super) fn parse_prototype(&self, header: &'s str) -> Parse<'s, Prototype<'s>> {
        let (rest, (_, result)) = many_till(attribute(|_| true), |input| self.parse_type(input)).parse(header)?;
        let (rest, _) = expect("the function's name", |input| name('@', input))(rest)?;
        let list = separated_list0(punctuation(','), |input| self.parameter(input));
        let close = expect("a parameter or `)`", (opt(punctuation(',')), opt(keyword("...")), punctuation(')')));
        let (tail, parameters) = delimited(expect("`(`", punctuation('(')), list, close).parse(rest)?;
        Ok((tail, Prototype { result, parameters, tail }))
    }

    fn parameter(&self, input: &'s str) -> Parse<'s, Parameter<'s>> {
        let (mut rest, ty) = self.parse_type(input)?;
        let mut parameter = Parameter {
            name: None,
            spelling: None,
            ty,
            align: None,
            dereferenceable: 0,
            by_reference: None,
            range: None,
            excluded_classes: "",
            attributes: Attributes::default(),
        };
        while let (after, Some(attribute)) = opt(attribute(|_| true)).parse(rest)? {
            rest = after;
            match attribute.key {
                "align" => parameter.align = Some(alignment(attribute.value)?.1),
                "byref" => parameter.by_reference = Some(self.parse_type(attribute.value)?.1),
                "nofpclass" => parameter.excluded_classes = attribute.value,
                _ => {}
            }
            parameter.attributes.0.push(attribute);
        }
        parameter.dereferenceable = parameter.attributes.number("dereferenceable").unwrap_or(0);
        parameter.range = parameter.attributes.range();
        let (rest, named) = opt(consumed(|input| name('%', input))).parse(skip_whitespace(rest))?;
        parameter.spelling = named.map(|(spelling, _)| spelling);
        parameter.name = named.map(|(_, name)| name).filter(|name| !name.bytes().all(|byte| byte.is_ascii_digit()));
        Ok((rest, parameter))
    }
}
