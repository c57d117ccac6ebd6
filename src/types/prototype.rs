//! The type of a function.

use std::fmt;

use super::CType;

/// The parameter and result types of a function, on any target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prototype {
    parameters: Vec<CType>,
    result: Option<CType>,
    variadic: bool,
}

impl Prototype {
    pub(crate) const MAX_PARAMETERS: usize = 4096;

    /// A function that takes these parameters and returns nothing.
    ///
    /// A call has at most 4,096. Only one more is read, and such a prototype has no plan.
    pub fn new(parameters: impl IntoIterator<Item = CType>) -> Self {
        let parameters = parameters.into_iter().take(Self::MAX_PARAMETERS + 1).collect();
        Self { parameters, result: None, variadic: false }
    }

    /// Sets the result type.
    #[must_use]
    pub fn returning(self, result: impl Into<Option<CType>>) -> Self {
        Self { result: result.into(), ..self }
    }

    /// Marks the function as taking `...`. Cranelift cannot make such a call, so it has no plan.
    #[must_use]
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// The parameter types.
    pub fn parameters(&self) -> &[CType] {
        &self.parameters
    }

    /// The result type, if there is a result.
    pub fn result(&self) -> Option<&CType> {
        self.result.as_ref()
    }

    /// Whether the function takes `...`.
    pub fn is_variadic(&self) -> bool {
        self.variadic
    }
}

impl fmt::Display for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = self.parameters.iter().map(CType::to_string);
        let all: Vec<_> = named.chain(self.variadic.then(|| "...".into())).collect();
        write!(f, "({})", all.join(", "))?;
        self.result.as_ref().map_or(Ok(()), |result| write!(f, " -> {result}"))
    }
}
