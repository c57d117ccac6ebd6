//! From a signature to the [`Interface`] that an emitter takes.

use super::Catalog;
use super::entity::{Binding, Callee, Declared, Entity, Shape, Signature};
use super::term::{Designator, Inquiry, Root, Term};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::procedure::{Compiler, Dummy, Extent, FunctionResult, Interface, Type};
use crate::types::{Category, ElementType};

/// Who an interface is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    User,
    /// A trampoline, which is given the extents of the result and then its length.
    Caller(&'a [Extent]),
    /// The procedure of that name, which calls a closure.
    Callee(&'a str),
}

impl Binding {
    /// An interface that has no arguments yet.
    pub fn interface(&self, compiler: Compiler, name: &str) -> Interface {
        match self {
            Self::External => Interface::external(compiler, name),
            Self::Module(module) => Interface::module(compiler, module, name),
            Self::C(label) => Interface::bind_c(compiler, label),
        }
    }
}

impl Catalog {
    /// Whether it is passed as gfortran's pair of an address and a virtual table, which an
    /// [`Interface`] cannot say.
    pub fn is_container(&self, dummy: &Entity) -> bool {
        self.is_gfortran()
            && matches!(dummy.ty, Declared::Class(_))
            && dummy.is_plain_scalar()
            && !dummy.is_value
    }

    pub fn interface(&self, signature: &Signature, purpose: Purpose) -> Result<Interface> {
        let Signature { name, binding, dummies, result, .. } = signature;
        let mut interface = match (purpose, binding) {
            (Purpose::User, _) => binding.interface(self.compiler, name),
            (Purpose::Callee(name), Binding::C(_)) => Interface::bind_c(self.compiler, name),
            (Purpose::Callee(name), _) => Interface::external(self.compiler, name),
            (_, Binding::C(_)) => Interface::bind_c(self.compiler, name),
            _ => Interface::external(self.compiler, name),
        };
        for dummy in dummies {
            let described = match self.is_container(dummy) && !matches!(purpose, Purpose::User) {
                true => Ok(Dummy::new(&dummy.name, ElementType::INTEGER8)),
                false => self.dummy(dummy, dummies),
            };
            interface =
                interface.dummy(described.map_err(|it| it.within(&dummy.name).within(name))?);
        }
        let Some(result) = result else { return Ok(interface) };
        let described = self.function_result(result, dummies, purpose);
        Ok(interface.returning(described.map_err(|it| it.within(&result.name).within(name))?))
    }

    fn dummy(&self, entity: &Entity, dummies: &[Entity]) -> Result<Dummy> {
        let mut dummy = match &entity.ty {
            Declared::Procedure(callee) => {
                let result = match callee {
                    Callee::Explicit(signature) => signature.result.as_ref(),
                    Callee::Implicit(result) => result.as_deref(),
                };
                // Only the length of a character result bears on the call.
                let mut interface = Interface::external(self.compiler, &entity.name);
                if let Some(result) = result.filter(|it| it.character_bytes().is_some()) {
                    let length = result.length.as_ref().map(|it| it.constant().unwrap_or(0).into());
                    interface = interface.returning(self.described(result, length)?);
                }
                Dummy::procedure(&entity.name, &interface)
            }
            _ => {
                // A caller need not know a length that the callee works out, unless it is deferred.
                let length = entity.length.as_ref().map(|it| extent(it, dummies));
                ensure!(length != Some(None) || !entity.is_dynamic(), Unsupported, "{TOO_HARD}");
                Dummy::new(&entity.name, self.described(entity, length.flatten())?)
            }
        };
        let rank = entity.bounds.len();
        let extents =
            entity.bounds.iter().filter_map(|it| it.extent.as_ref()).map(|it| extent(it, dummies));
        dummy = match entity.attribute {
            Attribute::Pointer => dummy.pointer(rank),
            Attribute::Allocatable => dummy.allocatable(rank),
            Attribute::Other => dummy,
        };
        dummy = match (entity.shape, extents.collect::<Option<Vec<_>>>()) {
            (Shape::Scalar, _) => dummy,
            (Shape::Colons, _) => dummy.assumed_shape(rank),
            (Shape::AssumedRank, _) => dummy.assumed_rank(),
            (Shape::Explicit, Some(extents)) => dummy.explicit_shape(extents),
            (Shape::AssumedSize, Some(extents)) => dummy.explicit_shape(extents).assumed_size(),
            (_, None) => {
                ensure!(!entity.is_value, Unsupported, "{TOO_HARD}");
                dummy.explicit_shape(vec![1; rank - 1]).assumed_size()
            }
        };
        let attributes = [
            (entity.is_value, Dummy::value as fn(_) -> _),
            (entity.is_optional, Dummy::optional),
            (entity.is_contiguous, Dummy::contiguous),
        ];
        let dummy = attributes.into_iter().filter(|it| it.0).fold(dummy, |dummy, it| it.1(dummy));
        Ok(entity.intent.into_iter().fold(dummy, Dummy::intent))
    }

    fn function_result(
        &self,
        result: &Entity,
        dummies: &[Entity],
        purpose: Purpose,
    ) -> Result<FunctionResult> {
        let mut extents = Vec::new();
        for (position, term) in result.specifications().enumerate() {
            let known = match purpose {
                Purpose::Caller(given) if term.constant().is_none() => given.get(position).cloned(),
                _ => extent(term, dummies),
            };
            extents.push(known.ok_or_else(|| error!(Unsupported, "{TOO_HARD}"))?);
        }
        let ty = self.described(result, result.length.as_ref().and_then(|_| extents.pop()))?;
        Ok(match result.attribute {
            Attribute::Pointer => FunctionResult::pointer(ty, result.bounds.len()),
            Attribute::Allocatable => FunctionResult::allocatable(ty, result.bounds.len()),
            Attribute::Other => FunctionResult::array(ty, extents),
        })
    }

    fn described(&self, entity: &Entity, length: Option<Extent>) -> Result<Type> {
        let derived = |ty| {
            let fields = self.derived(ty)?.fields.clone();
            Ok(fields.map_or(ElementType::DERIVED.into(), Type::derived))
        };
        match entity.ty {
            Declared::Intrinsic(ty) => Ok(length.map_or(ty.into(), |it| Type::character(ty, it))),
            Declared::Address | Declared::Procedure(_) => Ok(ElementType::INTEGER8.into()),
            Declared::Type(ty) => derived(ty),
            Declared::Class(ty) => derived(ty).map(Type::polymorphic),
            Declared::Unlimited => Ok(ElementType::UNLIMITED.into()),
            Declared::Assumed => Ok(Type::ASSUMED),
        }
    }
}

impl Entity {
    /// Its explicit extents, and then its length.
    pub fn specifications(&self) -> impl Iterator<Item = &Term> {
        self.bounds.iter().filter_map(|it| it.extent.as_ref()).chain(&self.length)
    }
}

const TOO_HARD: &str = "its size or length is an expression that an `Extent` cannot hold";

fn extent(term: &Term, dummies: &[Entity]) -> Option<Extent> {
    match term {
        Term::Constant(value) => Some((*value).into()),
        Term::Ask(inquiry, Designator { root: Root::Dummy(position), steps })
            if steps.is_empty() =>
        {
            let dummy = dummies.get(*position).filter(|dummy| !dummy.is_optional)?;
            let is_integer =
                matches!(dummy.ty, Declared::Intrinsic(ty) if ty.category() == Category::Integer);
            match (inquiry, dummy.shape) {
                (Inquiry::Value, _) if is_integer && dummy.is_plain_scalar() => {
                    Some(dummy.name.as_str().into())
                }
                (Inquiry::Size(None), Shape::Colons) => Some(Extent::size(&dummy.name)),
                (Inquiry::Size(Some(at)), Shape::Colons) => {
                    Some(Extent::size_along(&dummy.name, at + 1))
                }
                (Inquiry::Length, _) => Some(Extent::len(&dummy.name)),
                _ => None,
            }
        }
        Term::Apply(operator, operands) => {
            let combine: fn(Extent, Extent) -> Extent = match *operator {
                "-" if operands.len() == 1 => {
                    return Some(Extent::from(0) - extent(&operands[0], dummies)?);
                }
                "+" => |left, right| left + right,
                "-" => |left, right| left - right,
                "*" => |left, right| left * right,
                "/" => |left, right| left / right,
                "max" => Extent::max,
                "min" => Extent::min,
                _ => return None,
            };
            let operands: Option<Vec<_>> = operands.iter().map(|it| extent(it, dummies)).collect();
            operands?.into_iter().reduce(combine)
        }
        _ => None,
    }
}
