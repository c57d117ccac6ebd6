//! One entry point: its symbol, and what each parameter is for.

use std::{fmt, sync::Arc};

use super::PREFIX;
use crate::error::{Result, ensure, error};
use crate::target::{Abi, Target};
use crate::types::{CType, Float, Prototype};

/// A function in a signature table. It displays as a line of a table, and parses from one.
///
/// ```
/// use fortlift::table::{Entry, Role};
///
/// let entry: Entry = "norm(x: box, scale: f64, dim: i32 = 0) -> f64".parse()?;
/// assert_eq!(entry.parameters()[0].role(), &Role::Descriptor);
/// assert_eq!(entry.prototype().to_string(), "(ptr, f64, i32) -> f64");
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) symbol: String,
    pub(super) parameters: Arc<Vec<Parameter>>,
    /// The number of parameters before `...`.
    pub(super) ellipsis: Option<usize>,
    pub(super) result: Option<CType>,
    pub(super) never_returns: bool,
    /// Types that the target must have, although no parameter shows them.
    pub(super) needs: Vec<CType>,
    pub(super) release: Option<String>,
    pub(super) refusal: Option<String>,
}

/// A parameter of an [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) enumerators: Vec<String>,
    pub(super) default: Option<i64>,
}

/// What a parameter is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A value of this type.
    Value(CType),
    /// `box`: the address of a descriptor that the entry only reads. It may write the elements.
    Descriptor,
    /// `box?`: the same, or null for an absent argument.
    OptionalDescriptor,
    /// `mut box`: the address of a descriptor that the entry may change.
    MutableDescriptor,
    /// `result_box`: the address of a descriptor that the entry fills in with data that the
    /// caller must free.
    ResultDescriptor,
    /// `out(T)`: where the entry stores its result, of this type. The emitter supplies it.
    ResultPointer(CType),
    /// `source_file`: the name of the source file, for messages. The emitter supplies it.
    SourceFile,
    /// `source_line`: the line in the source file. The emitter supplies it.
    SourceLine,
}

impl Entry {
    /// The name to link against.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The symbol without `_FortranA`.
    pub(crate) fn name(&self) -> &str {
        self.symbol.strip_prefix(PREFIX).unwrap_or(&self.symbol)
    }

    /// The parameters, in the order of the call.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The C prototype.
    pub fn prototype(&self) -> Prototype {
        let mut types = self.parameters.iter().map(|parameter| parameter.role.c_type());
        let prototype = match self.ellipsis {
            Some(named) => {
                Prototype::new(types.by_ref().take(named)).with_variadic_arguments(types)
            }
            None => Prototype::new(types),
        };
        prototype.returning(self.result.clone())
    }

    pub(crate) fn is_variadic(&self) -> bool {
        self.ellipsis.is_some()
    }

    /// Makes a variadic entry take one more argument.
    pub(crate) fn add_argument(&mut self, role: Role) {
        let (name, enumerators) = Default::default();
        let parameter = Parameter { name, role, enumerators, default: None };
        Arc::make_mut(&mut self.parameters).push(parameter);
    }

    /// Whether a call ends the program.
    pub fn never_returns(&self) -> bool {
        self.never_returns
    }

    /// The entry that gives back what this one takes, such as `ioEndIoStatement`.
    pub fn released_by(&self) -> Option<&str> {
        self.release.as_deref()
    }

    /// Gives the reason if the entry cannot be called on a target: the runtime is built without
    /// its kind there, or it is faulty everywhere.
    pub fn check(&self, target: &Target) -> Result<()> {
        if let Some(reason) = &self.refusal {
            return Err(error!(Unsupported, "{} cannot be called: {reason}", self.symbol));
        }
        self.types().try_for_each(|ty| {
            let checked = target.layout(ty).and_then(|_| match ty {
                CType::Float(float) | CType::Complex(float) if self.symbol.starts_with(PREFIX) => {
                    check_runtime_kind(*float, target)
                }
                _ => Ok(()),
            });
            checked.map_err(|error| error.within(&self.symbol))
        })
    }

    /// The types that the entry names, but for those of the supplied and descriptor roles.
    pub(super) fn types(&self) -> impl Iterator<Item = &CType> {
        let values = self.parameters.iter().filter_map(|parameter| match &parameter.role {
            Role::Value(ty) | Role::ResultPointer(ty) => Some(ty),
            _ => None,
        });
        values.chain(&self.result).chain(&self.needs)
    }

    /// Whether one call suits both entries: the parameters' names do not matter.
    pub(super) fn is_called_like(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Parameter, &Parameter)| {
            (&a.role, &a.enumerators, a.default) == (&b.role, &b.enumerators, b.default)
        };
        self.prototype() == other.prototype()
            && self.parameters.iter().zip(other.parameters()).all(alike)
    }
}

/// The conditions of flang/Common/float80.h and float128.h.
fn check_runtime_kind(float: Float, target: &Target) -> Result<()> {
    let long_double = target.float_format(Float::LongDouble)?;
    let has_float128 = match target.abi() {
        Abi::X64SystemV => !target.triple().operating_system.is_like_darwin(),
        Abi::X64Windows => long_double == Float::F80,
        abi => abi == Abi::Ppc64le,
    };
    let (kind, built) = match float {
        Float::F80 => (10, long_double == float),
        Float::F128 => (16, long_double == float || has_float128),
        _ => return Ok(()),
    };
    ensure!(built, UnsupportedType, "Flang's runtime for {target} is built without REAL({kind})");
    Ok(())
}

impl Parameter {
    /// The name; empty if the table gives none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The value passed when the argument is left out: an integer, or 0 for false and for null.
    pub fn default(&self) -> Option<i64> {
        self.default
    }

    /// For an `enum(...)` parameter, the number that stands for one of its names. A type category
    /// such as `"real"` has different numbers in different releases of the runtime.
    pub fn enumerator(&self, name: &str) -> Option<i64> {
        (0..).zip(&self.enumerators).find_map(|(number, known)| (known == name).then_some(number))
    }

    /// Zero unless it is an `enum(...)`.
    pub(crate) fn enumerator_count(&self) -> usize {
        self.enumerators.len()
    }
}

impl Role {
    pub(crate) fn c_type(&self) -> CType {
        match self {
            Self::Value(ty) => ty.clone(),
            Self::SourceLine => CType::I32,
            _ => CType::Pointer,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        self.ellipsis.iter().for_each(|position| all.insert(*position, "...".into()));
        write!(f, "{}({})", self.symbol, all.join(", "))?;
        if self.never_returns {
            f.write_str(" -> never")?;
        }
        self.result.iter().try_for_each(|ty| write!(f, " -> {ty}"))?;
        self.needs.iter().try_for_each(|ty| write!(f, " @needs({ty})"))?;
        self.release.iter().try_for_each(|name| write!(f, " @release({name})"))?;
        self.refusal.iter().try_for_each(|reason| write!(f, " @refuse(\"{reason}\")"))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.name.is_empty() {
            write!(f, "{}: ", self.name)?;
        }
        match self.enumerators.as_slice() {
            [] => self.role.fmt(f)?,
            names => write!(f, "enum({})", names.join(", "))?,
        }
        match (self.default, &self.role) {
            (None, _) => Ok(()),
            (Some(_), Role::OptionalDescriptor) => f.write_str(" = absent"),
            (Some(_), Role::Value(CType::Pointer)) => f.write_str(" = null"),
            (Some(number), Role::Value(CType::Bool)) => write!(f, " = {}", number != 0),
            (Some(number), _) => write!(f, " = {number}"),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value(ty) => return ty.fmt(f),
            Self::ResultPointer(ty) => return write!(f, "out({ty})"),
            Self::Descriptor => "box",
            Self::OptionalDescriptor => "box?",
            Self::MutableDescriptor => "mut box",
            Self::ResultDescriptor => "result_box",
            Self::SourceFile => "source_file",
            Self::SourceLine => "source_line",
        })
    }
}
