//! The type of a function.

use std::fmt;

use super::CType;

/// The parameter and result types of a function, on any target.
///
/// That of a variadic function describes one call: it lists the arguments that stand for `...`.
///
/// ```
/// use fortlift::abi::{CType, Prototype};
///
/// let printf: Prototype = "(ptr, ...) -> i32".parse()?;
/// let call = printf.with_variadic_arguments([CType::I32, CType::F64]);
/// assert_eq!(call.to_string(), "(ptr, ..., i32, f64) -> i32");
/// # Ok::<(), fortlift::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prototype {
    parameters: Vec<CType>,
    result: Option<CType>,
    /// The number of parameters before `...`.
    ellipsis: Option<usize>,
}

impl Prototype {
    pub(crate) const MAX_PARAMETERS: usize = 4096;

    /// A function that takes these parameters and returns nothing.
    ///
    /// A call has at most 4,096. Only one more is read, and such a prototype has no plan.
    pub fn new(parameters: impl IntoIterator<Item = CType>) -> Self {
        let parameters = parameters.into_iter().take(Self::MAX_PARAMETERS + 1).collect();
        Self { parameters, result: None, ellipsis: None }
    }

    /// Sets the result type.
    #[must_use]
    pub fn returning(self, result: impl Into<Option<CType>>) -> Self {
        Self { result: result.into(), ..self }
    }

    /// Marks the function as taking `...` after these parameters.
    #[must_use]
    pub fn variadic(self) -> Self {
        Self { ellipsis: Some(self.named_count()), ..self }
    }

    /// The call of a variadic function that passes these types for `...`, and no others.
    ///
    /// As in C, an `f32` among them travels as an `f64`, and a narrow integer or `bool` as an `i32`.
    /// You give a value of the type that you name here, and the emitter converts it.
    #[must_use]
    pub fn with_variadic_arguments(mut self, types: impl IntoIterator<Item = CType>) -> Self {
        let named = self.named_count();
        self.parameters.truncate(named);
        self.parameters.extend(types.into_iter().take(Self::MAX_PARAMETERS + 1 - named));
        Self { ellipsis: Some(named), ..self }
    }

    /// The parameter types, and then those of any variadic arguments.
    pub fn parameters(&self) -> &[CType] {
        &self.parameters
    }

    /// The result type, if there is a result.
    pub fn result(&self) -> Option<&CType> {
        self.result.as_ref()
    }

    /// Whether the function takes `...`.
    pub fn is_variadic(&self) -> bool {
        self.ellipsis.is_some()
    }

    /// How many of the [`parameters`](Self::parameters) come before any `...`.
    pub fn named_count(&self) -> usize {
        self.ellipsis.unwrap_or(self.parameters.len())
    }

    /// The type that an argument travels as, if C promotes it.
    pub(crate) fn promotion(&self, position: usize) -> Option<&CType> {
        let ty = self.parameters.get(position).filter(|_| position >= self.named_count())?;
        Some(ty.promoted()).filter(|promoted| *promoted != ty)
    }
}

impl fmt::Display for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all: Vec<_> = self.parameters.iter().map(CType::to_string).collect();
        self.ellipsis.iter().for_each(|position| all.insert(*position, "...".into()));
        write!(f, "({})", all.join(", "))?;
        self.result.as_ref().map_or(Ok(()), |result| write!(f, " -> {result}"))
    }
}
