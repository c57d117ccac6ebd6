//! From an interface to a prototype: how each compiler passes each argument, and what it hides.

use super::rules::Names;
use super::{Compiler, Dummy, Extent, Interface, Type, dummy::Shape, gfortran::Foreign, rules};
use crate::abi::{CType, CallPlan, Convention, Prototype, StructType};
use crate::descriptor::Element;
use crate::error::{Result, ensure, error};
use crate::target::{Abi, Target};
use crate::types::{Category, ElementType};

/// An interface that has been checked, on one target.
#[derive(Clone, Debug)]
pub(super) struct Lowered {
    pub symbol: String,
    pub plan: CallPlan,
    pub names: Names,
    /// One for each dummy argument, and then one for the result.
    pub places: Vec<Placement>,
}

#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub passing: Passing,
    /// In the prototype. `None` for what the function returns.
    pub position: Option<usize>,
    pub hidden: Option<(Hidden, usize)>,
    pub element: Element,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Passing {
    Value(CType),
    /// Of the first element, of a procedure's code, or of a procedure pointer.
    Address,
    /// The address of a descriptor as Flang lays it out.
    Descriptor,
    /// The address of one of gfortran's.
    Foreign(Foreign),
}

/// An argument that the source does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hidden {
    Length,
    /// For a deferred length, which the callee can change.
    LengthAddress,
    /// For an `OPTIONAL` that is passed by value, and so has no address to be null.
    Presence,
}

impl Lowered {
    pub fn new(interface: &Interface, target: &Target) -> Result<Self> {
        let symbol = interface.symbol()?;
        Self::place_all(interface, target, symbol).map_err(|error| error.within(&interface.name))
    }

    fn place_all(interface: &Interface, target: &Target, symbol: String) -> Result<Self> {
        let names = rules::check(interface)?;
        let profile = Profile { interface, target };
        let (mut parameters, mut returned) = (Vec::new(), None);
        let mut append = |ty| {
            parameters.push(ty);
            parameters.len() - 1
        };

        // A result that is not returned comes first, with its length beside it.
        let mut result = None;
        if let Some(entity) = &interface.result {
            let named = |error: crate::Error| error.within(&entity.name);
            let (passing, is_returned) = profile.result(entity).map_err(named)?;
            let hidden = profile.hidden_result(entity);
            returned = is_returned.then(|| passing.c_type());
            let position = (!is_returned).then(|| append(passing.c_type()));
            let hidden = hidden.map(|hidden| (hidden, append(hidden.c_type())));
            let element = profile.element(entity).map_err(named)?;
            result = Some(Placement { passing, position, hidden, element });
        }

        let mut places = Vec::with_capacity(interface.dummies.len() + 1);
        for dummy in &interface.dummies {
            let named = |error: crate::Error| error.within(&dummy.name);
            let element = profile.element(dummy).map_err(named)?;
            let passing = profile.dummy(dummy).map_err(named)?;
            let position = Some(append(passing.c_type()));
            places.push(Placement { passing, position, hidden: None, element });
        }
        let mut character = None;
        for (dummy, place) in interface.dummies.iter().zip(&mut places) {
            let Some(hidden) = profile.hidden(dummy, &place.passing) else { continue };
            // gfortran 12 calls with all the flags first, but defines with them in dummy order.
            if let (Hidden::Presence, Some(character)) = (hidden, character) {
                return Err(error!(
                    Unsupported,
                    "{}: gfortran disagrees with itself on the hidden arguments of an OPTIONAL \
                     VALUE that follows a character, here {character}; put it first",
                    dummy.name
                ));
            }
            character = character.or((hidden != Hidden::Presence).then_some(&dummy.name));
            place.hidden = Some((hidden, append(hidden.c_type())));
        }
        places.extend(result);

        let convention = match interface.compiler {
            Compiler::Flang => Convention::Flang,
            Compiler::Gfortran | Compiler::C => Convention::C,
        };
        let prototype = Prototype::new(parameters).returning(returned);
        Ok(Self { symbol, plan: CallPlan::new(target, convention, &prototype)?, names, places })
    }
}

impl Passing {
    fn c_type(&self) -> CType {
        match self {
            Self::Value(ty) => ty.clone(),
            _ => CType::Pointer,
        }
    }
}

impl Hidden {
    fn c_type(self) -> CType {
        match self {
            Self::Length => CType::Isize,
            Self::LengthAddress => CType::Pointer,
            Self::Presence => CType::Bool,
        }
    }
}

/// One compiler's choices.
struct Profile<'a> {
    interface: &'a Interface,
    target: &'a Target,
}

impl Profile<'_> {
    fn is_gfortran(&self) -> bool {
        self.interface.compiler == Compiler::Gfortran
    }

    /// Whether a `VALUE` or a result goes as C would pass it, whatever its type.
    fn follows_c(&self) -> bool {
        self.is_gfortran() || self.interface.is_bind_c()
    }

    fn element(&self, entity: &Dummy) -> Result<Element> {
        if self.is_gfortran() {
            ensure!(
                !entity.ty.polymorphic,
                Unsupported,
                "gfortran passes a polymorphic object with a virtual table that only it can make"
            );
            require_in_gfortran(entity.ty.ty, false)?;
        }
        entity.ty.element(self.target)
    }

    fn dummy(&self, dummy: &Dummy) -> Result<Passing> {
        if dummy.procedure {
            return Ok(Passing::Address);
        }
        if dummy.value {
            ensure!(!dummy.ty.polymorphic, Unsupported, "a polymorphic VALUE cannot be copied");
            if self.follows_c() {
                ensure!(
                    dummy.shape == Shape::Scalar && (dummy.ty.is_number() || !dummy.optional),
                    Unsupported,
                    "with gfortran, VALUE needs a scalar, and OPTIONAL VALUE a number or a logical"
                );
                return self.by_value(&dummy.ty).map(Passing::Value);
            }
            if dummy.is_plain_scalar() && dummy.ty.is_number() && !dummy.optional {
                return self.by_value(&dummy.ty).map(Passing::Value);
            }
        }
        let described = matches!(dummy.shape, Shape::Colons(_) | Shape::AssumedRank)
            || dummy.is_dynamic()
            || dummy.ty.polymorphic
            || (self.interface.is_bind_c() && dummy.ty.has_open_length());
        if described { self.descriptor(dummy) } else { Ok(Passing::Address) }
    }

    /// Also whether it is what the function returns, and not its first argument.
    fn result(&self, result: &Dummy) -> Result<(Passing, bool)> {
        let ty = &result.ty;
        if result.is_dynamic() {
            let passing = self.descriptor(result)?;
            let is_returned = passing == Passing::Foreign(Foreign::Cell) && !ty.is_character();
            return Ok((passing, is_returned));
        }
        if ty.category() == Category::Derived {
            require_fields(ty)?;
        }
        let is_returned = result.is_plain_scalar()
            && match ty.category() {
                Category::Character => self.interface.is_bind_c(),
                Category::Derived => self.follows_c(),
                _ => true,
            };
        Ok(match is_returned {
            true => (Passing::Value(self.by_value(ty)?), true),
            false if self.is_gfortran() && !result.is_plain_scalar() => {
                (Passing::Foreign(Foreign::Native), false)
            }
            false => (Passing::Address, false),
        })
    }

    fn descriptor(&self, entity: &Dummy) -> Result<Passing> {
        if !self.is_gfortran() {
            return Ok(Passing::Descriptor);
        }
        Ok(Passing::Foreign(match entity.shape {
            _ if self.interface.is_bind_c() => {
                require_in_gfortran(entity.ty.ty, true).map(|()| Foreign::Binding)?
            }
            Shape::Scalar if entity.ty.category() == Category::Derived => {
                require_fields(&entity.ty).map(|_| Foreign::Cell)?
            }
            Shape::Scalar => Foreign::Cell,
            _ => Foreign::Native,
        }))
    }

    fn hidden(&self, dummy: &Dummy, passing: &Passing) -> Option<Hidden> {
        if self.interface.is_bind_c() {
            None
        } else if !self.is_gfortran() {
            let by_address = *passing == Passing::Address && !dummy.is_dynamic();
            (by_address && dummy.ty.is_character()).then_some(Hidden::Length)
        } else if dummy.has_deferred_length() {
            Some(Hidden::LengthAddress)
        } else if dummy.ty.is_character() {
            Some(Hidden::Length)
        } else {
            (dummy.value && dummy.optional).then_some(Hidden::Presence)
        }
    }

    /// Flang gives an array result no length.
    fn hidden_result(&self, result: &Dummy) -> Option<Hidden> {
        self.hidden(result, &Passing::Address)
            .filter(|_| self.is_gfortran() || result.is_plain_scalar())
    }

    fn by_value(&self, ty: &Type) -> Result<CType> {
        match ty.category() {
            Category::Derived => require_fields(ty).map(|fields| fields.clone().into()),
            Category::Character => {
                let length = ty.length.as_ref().and_then(Extent::constant);
                match length.and_then(|length| u32::try_from(length).ok()) {
                    Some(1) => Ok(self.character(ty.ty)),
                    Some(length) => Ok(StructType::new([(self.character(ty.ty), length)])?.into()),
                    None => {
                        Err(error!(Unsupported, "a character by value needs a constant length"))
                    }
                }
            }
            _ => ty.ty.c_type(),
        }
    }

    /// C's `char` where that is what the callee expects, since some rely on how it is extended.
    fn character(&self, ty: ElementType) -> CType {
        let unsigned = [Abi::Aapcs64, Abi::Riscv64, Abi::S390x, Abi::Ppc64le];
        match ty.kind() {
            1 if unsigned.contains(&self.target.abi()) => CType::U8,
            1 => CType::I8,
            2 => CType::U16,
            _ => CType::U32,
        }
    }
}

pub(super) fn require_fields(ty: &Type) -> Result<&StructType> {
    ty.fields.as_ref().ok_or_else(|| {
        error!(ArgumentType, "the derived type's layout is needed: give it with `Type::derived`")
    })
}

pub(super) fn require_in_gfortran(ty: ElementType, is_in_binding: bool) -> Result<()> {
    let lacking = match ty.category() {
        Category::Real | Category::Complex | Category::Character => (2..=3).contains(&ty.kind()),
        _ => false,
    };
    ensure!(!lacking, UnsupportedType, "gfortran does not have {ty}");
    ensure!(
        !(is_in_binding && ty.category() == Category::Unsigned),
        UnsupportedType,
        "gfortran's BIND(C) descriptors have no type code for {ty}"
    );
    Ok(())
}
