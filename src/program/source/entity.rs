//! The declarations of data objects and of procedures.

use std::sync::{Arc, OnceLock, PoisonError};

use super::symbols::{Kind, Reference, Symbol};
use super::syntax::split;
use super::term::{Bounds, Context, Term};
use super::{Catalog, TypeId};
use crate::descriptor::Intent;
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::types::{Category, ElementType};

/// An interface may have a dummy procedure of that same interface.
const MAX_NESTING: usize = 4;

/// A dummy argument, a result, a component or a variable.
#[derive(Clone, Debug)]
pub struct Entity {
    pub name: String,
    pub ty: Declared,
    /// Of a character, unless it is `*` or `:`.
    pub length: Option<Term>,
    pub shape: Shape,
    pub bounds: Vec<Bounds>,
    pub attribute: Attribute,
    pub intent: Option<Intent>,
    pub is_value: bool,
    pub is_optional: bool,
    pub is_contiguous: bool,
}

#[derive(Clone, Debug)]
pub enum Declared {
    Intrinsic(ElementType),
    /// `TYPE(C_PTR)` or `TYPE(C_FUNPTR)`.
    Address,
    Type(TypeId),
    Class(TypeId),
    /// `CLASS(*)`.
    Unlimited,
    /// `TYPE(*)`.
    Assumed,
    Procedure(Callee),
}

#[derive(Clone, Debug)]
pub enum Callee {
    Explicit(Arc<Signature>),
    /// `EXTERNAL`, with the result if it has a type.
    Implicit(Option<Box<Entity>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Explicit,
    AssumedSize,
    /// Assumed or deferred.
    Colons,
    AssumedRank,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    External,
    Module(String),
    C(String),
}

#[derive(Debug)]
pub struct Signature {
    pub name: String,
    /// The name of the interface that declares it.
    pub interface: String,
    pub binding: Binding,
    pub dummies: Vec<Entity>,
    pub result: Option<Entity>,
    pub is_elemental: bool,
    /// The address of the code that calls any procedure with this signature.
    pub trampoline: OnceLock<usize>,
}

impl Entity {
    /// A scalar with no attributes.
    pub fn new(name: &str, ty: Declared) -> Self {
        let (length, bounds, attribute, intent, is_value, is_optional, is_contiguous) =
            Default::default();
        let (name, shape) = (name.into(), Shape::Scalar);
        Self {
            name,
            ty,
            length,
            shape,
            bounds,
            attribute,
            intent,
            is_value,
            is_optional,
            is_contiguous,
        }
    }

    pub fn rank(&self) -> Option<usize> {
        (self.shape != Shape::AssumedRank).then_some(self.bounds.len())
    }

    /// Whether it is a pointer or an allocatable.
    pub fn is_dynamic(&self) -> bool {
        self.attribute != Attribute::Other
    }

    /// Whether it takes the elements of an array of any rank, in order.
    pub fn is_sequence(&self) -> bool {
        matches!(self.shape, Shape::Explicit | Shape::AssumedSize)
    }

    pub fn is_plain_scalar(&self) -> bool {
        self.shape == Shape::Scalar && !self.is_dynamic()
    }

    /// Whether a call leaves the actual argument as it was.
    pub fn is_input(&self) -> bool {
        self.is_value || self.intent == Some(Intent::In)
    }

    /// The bytes in one character, if it has a character type.
    pub fn character_bytes(&self) -> Option<usize> {
        match self.ty {
            Declared::Intrinsic(ty) if ty.category() == Category::Character => {
                Some(ty.kind().into())
            }
            _ => None,
        }
    }
}

impl Catalog {
    /// The declaration of a component or a variable.
    pub(super) fn object(&self, symbol: Reference) -> Result<Entity> {
        self.entity(symbol, &[], 0)
    }

    fn entity(&self, at: Reference, dummies: &[&str], depth: usize) -> Result<Entity> {
        let (symbol, context) =
            (&self.symbols[at], Context { symbols: &self.symbols, scope: at.0, dummies });
        let ty = match symbol
            .declaration()
            .split_once(" type: ")
            .filter(|_| symbol.is("ObjectEntity"))
        {
            Some((_, rest)) => self.declared(at.0, split(rest, ' ').next().unwrap_or_default()),
            None => self.callee(at, depth + 1).map(Declared::Procedure),
        };
        let mut entity = Entity::new(&symbol.name, ty.map_err(|error| error.within(&symbol.name))?);
        if symbol.is("ObjectEntity") {
            let text = symbol.declaration();
            ensure!(!text.contains(" coshape: "), Unsupported, "{} is a coarray", symbol.name);
            (entity.length, entity.bounds) = (context.length(at), context.bounds(at));
            entity.shape = match entity.bounds.last() {
                None if text.ends_with(" shape: ..") => Shape::AssumedRank,
                None => Shape::Scalar,
                Some(Bounds { extent: Some(_), .. }) => Shape::Explicit,
                Some(_) if text.ends_with('*') => Shape::AssumedSize,
                Some(_) => Shape::Colons,
            };
        }
        let attributes = [("POINTER", Attribute::Pointer), ("ALLOCATABLE", Attribute::Allocatable)];
        let intents = [
            ("INTENT(IN)", Intent::In),
            ("INTENT(OUT)", Intent::Out),
            ("INTENT(INOUT)", Intent::InOut),
        ];
        entity.attribute =
            attributes.iter().find(|it| symbol.has(it.0)).map_or(Attribute::Other, |it| it.1);
        entity.intent = intents.iter().find(|it| symbol.has(it.0)).map(|it| it.1);
        [entity.is_value, entity.is_optional, entity.is_contiguous] =
            ["VALUE", "OPTIONAL", "CONTIGUOUS"].map(|it| symbol.has(it));
        Ok(entity)
    }

    /// From `REAL(8)`, `CHARACTER(n,1)`, `CLASS(shape)` and their like.
    fn declared(&self, scope: usize, text: &str) -> Result<Declared> {
        let unsupported = || error!(UnsupportedType, "{text} is not supported");
        let (word, inner) =
            text.strip_suffix(')').and_then(|it| it.split_once('(')).ok_or_else(unsupported)?;
        let category = match (word, inner) {
            ("TYPE", "*") => return Ok(Declared::Assumed),
            ("CLASS", "*") => return Ok(Declared::Unlimited),
            ("TYPE" | "CLASS", name) => {
                ensure!(
                    !name.contains('('),
                    UnsupportedType,
                    "{text} is a parameterized derived type"
                );
                let ty = self.type_named(scope, name).ok_or_else(unsupported)?;
                return Ok(match self.type_name(ty) {
                    "__builtin_c_ptr" | "__builtin_c_funptr" => Declared::Address,
                    _ if word == "TYPE" => Declared::Type(ty),
                    _ => Declared::Class(ty),
                });
            }
            ("INTEGER", _) => Category::Integer,
            ("UNSIGNED", _) => Category::Unsigned,
            ("LOGICAL", _) => Category::Logical,
            ("REAL", _) => Category::Real,
            ("COMPLEX", _) => Category::Complex,
            ("CHARACTER", _) => Category::Character,
            _ => return Err(unsupported()),
        };
        let kind = inner.rsplit(',').next().and_then(|kind| kind.parse().ok());
        ElementType::new(category, kind.ok_or_else(unsupported)?).map(Declared::Intrinsic)
    }

    pub(super) fn type_named(&self, scope: usize, name: &str) -> Option<TypeId> {
        let found = self.symbols.resolve(scope, name, &|symbol| symbol.is("DerivedType"))?;
        Some(self.type_of_scope(self.symbols.child(found.0, &self.symbols[found].name)?))
    }

    pub fn type_name(&self, ty: TypeId) -> &str {
        match self.has_type(ty) {
            true => &self.symbols.scopes[ty.scope as usize].name,
            false => "a type of another program",
        }
    }

    /// The interface of a subprogram, or of what `PROCEDURE(name)` or `EXTERNAL` declares.
    pub(super) fn callee(&self, at: Reference, depth: usize) -> Result<Callee> {
        let signatures = || self.signatures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = signatures().get(&at) {
            return Ok(Callee::Explicit(known.clone()));
        }
        let mut body = at;
        for _ in 0..MAX_NESTING * 4 {
            let symbol = &self.symbols[body];
            let Some(rest) = symbol.declaration().strip_prefix("ProcEntity") else { break };
            let name = split(rest.trim_start(), ' ').next().unwrap_or_default();
            if name.contains('(') {
                let context = Context { symbols: &self.symbols, scope: body.0, dummies: &[] };
                let result = Entity::new("the result", self.declared(body.0, name)?);
                return Ok(Callee::Implicit(Some(
                    Entity { length: context.length(body), ..result }.into(),
                )));
            }
            let is_other = |it: &Symbol| {
                !std::ptr::eq(it, symbol) && (it.is("Subprogram") || it.is("ProcEntity"))
            };
            let Some(named) = self.symbols.resolve(body.0, name, &is_other) else { break };
            body = named;
        }
        if depth > MAX_NESTING || !self.symbols[body].is("Subprogram") {
            return Ok(Callee::Implicit(None));
        }
        let signature = self.signature(at, body, depth)?;
        Ok(Callee::Explicit(signatures().entry(at).or_insert(signature.into()).clone()))
    }

    /// The procedure `at` has the interface of `body`, whose details are such as
    /// `Subprogram bindName:f result:REAL(8) r entry in g (REAL(8) x,f)`.
    fn signature(&self, at: Reference, body: Reference, depth: usize) -> Result<Signature> {
        let (symbol, unreadable) =
            (&self.symbols[body], || error!(Unsupported, "its interface cannot be read"));
        let own = self.symbols.child(body.0, symbol.field(" entry in ").unwrap_or(&symbol.name));
        let own = own.ok_or_else(unreadable)?;
        let words: Vec<_> = split(&symbol.details, ' ').collect();
        let list = words.iter().find_map(|word| word.strip_prefix('(')?.strip_suffix(')'));
        let names = split(list.ok_or_else(unreadable)?, ',').filter_map(|it| it.rsplit(' ').next());
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        ensure!(!names.contains(&"*"), Unsupported, "it has an alternate return");
        let entity = |name: &str| {
            let found = self.symbols.here(own, name).find(|it| !self.symbols[*it].is("Generic"));
            self.entity(found.ok_or_else(unreadable)?, &names, depth)
        };
        let result = words.iter().position(|word| word.starts_with("result:")).map(|at| {
            // A procedure pointer has no type before its name.
            let name = words.get(at + 1).filter(|_| words[at].contains(['(', '?']));
            let result = entity(name.ok_or_else(unreadable)?.trim_end_matches(','))?;
            ensure!(
                !matches!(result.ty, Declared::Procedure(_)),
                Unsupported,
                "its result is a procedure"
            );
            Ok(Entity { name: "the result".into(), ..result })
        });
        Ok(Signature {
            name: self.symbols[at].name.clone(),
            interface: symbol.name.clone(),
            binding: match symbol.has("BIND(C)") {
                true => Binding::C(self.symbols[at].field("bindName:").unwrap_or_default().into()),
                false => self.binding(at),
            },
            dummies: names.iter().map(|name| entity(name)).collect::<Result<_>>()?,
            result: result.transpose()?,
            is_elemental: symbol.has("ELEMENTAL"),
            trampoline: OnceLock::new(),
        })
    }

    pub(super) fn binding(&self, at: Reference) -> Binding {
        let (symbol, scope) = (&self.symbols[at], &self.symbols.scopes[at.0]);
        let is_own = symbol.is("Subprogram")
            && (!symbol.details.contains(" isInterface") || symbol.has("MODULE"));
        match symbol.field("bindName:") {
            Some(label) => Binding::C(label.into()),
            None if is_own && scope.kind == Kind::Module => Binding::Module(scope.name.clone()),
            None => Binding::External,
        }
    }
}
