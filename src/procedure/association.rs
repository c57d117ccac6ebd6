//! Whether each actual argument suits its dummy (F2018 15.5.2). Nothing here emits.

use cranelift_codegen::ir::Value;

use super::lowering::{Lowered, Passing, Placement, require_in_gfortran};
use super::{Dummy, Extent, Interface, dummy::Shape, extent::Leaf, gfortran::Foreign};
use crate::call::CValue;
use crate::clif::index::{constant_behind, require_index};
use crate::clif::{Emitter, Index, validate::require_type, validate::require_value};
use crate::descriptor::element::{constant_size, require_element};
use crate::descriptor::scalar::require_scalar;
use crate::descriptor::stored::require_descriptor;
use crate::descriptor::view::require_view;
use crate::descriptor::{Actual, Descriptor, Element, Extents, Intent, Literal, Scalar, View};
use crate::error::{Result, ensure, error};
use crate::layout::Attribute;
use crate::types::{Category, ElementType};

/// An actual argument that suits its dummy.
#[derive(Clone, Copy, Debug)]
pub(super) enum Given<'a> {
    Absent,
    Literal(Literal),
    Scalar(Scalar),
    /// A value of the pointer's type, such as an extent, for an integer dummy of another kind.
    Index(Value),
    Text(&'a str),
    /// A scalar, or the first element of a sequence.
    At(Value, Element),
    View(&'a View),
    Descriptor(Descriptor),
    Procedure(Value, Index),
}

/// What is known of a data object while emitting.
struct Facts {
    ty: ElementType,
    rank: Option<usize>,
    /// Of one element.
    bytes: Option<i64>,
    /// The number of elements that the dummy may use.
    size: Option<i64>,
    is_variable: bool,
}

/// Checks a whole call. `OPTIONAL` arguments at the end may be left out.
pub(super) fn associate_all<'a>(
    f: &Emitter,
    interface: &Interface,
    lowered: &Lowered,
    actuals: &[Actual<'a>],
) -> Result<Vec<Given<'a>>> {
    let dummies = &interface.dummies;
    ensure!(
        actuals.len() <= dummies.len(),
        ArgumentCount,
        "there are {} actual arguments for {} dummy arguments",
        actuals.len(),
        dummies.len()
    );
    for (entity, place) in interface.entities().zip(&lowered.places) {
        require_element(f, place.element).map_err(|error| error.within(&entity.name))?;
        for operand in entity.expressions().flat_map(Extent::operands) {
            if let Leaf::Index(index) = operand {
                require_index(f, "an extent or length", *index)?;
            }
        }
    }
    let actuals = actuals.iter().copied().chain(std::iter::repeat(Actual::Absent));
    let pairs = || dummies.iter().zip(&lowered.places);
    let given = pairs().zip(actuals).map(|((dummy, place), actual)| {
        require_actual(f, dummy, place, actual).map_err(|error| error.within(&dummy.name))
    });
    let given = given.collect::<Result<Vec<_>>>()?;

    let value_of = |name: &str| match given[*lowered.names.get(name)?] {
        Given::Literal(literal) => Some(literal.bits),
        Given::Scalar(scalar) => constant_behind(f, scalar.value()),
        _ => None,
    };
    for ((dummy, place), given) in pairs().zip(&given) {
        let Some(facts) = facts(f, dummy, given) else { continue };
        require_match(f, dummy, place, given, &facts)
            .and_then(|()| require_room(dummy, &facts, value_of))
            .map_err(|error| error.within(&dummy.name))?;
    }
    Ok(given)
}

/// Checks the actual argument in itself, and gives a bare value its dummy's type.
fn require_actual<'a>(
    f: &Emitter,
    dummy: &Dummy,
    place: &Placement,
    actual: Actual<'a>,
) -> Result<Given<'a>> {
    let ty = dummy.ty.ty;
    let address = |value| require_type(f, "the address", value, f.pointer).map(|()| value);
    Ok(match actual {
        Actual::Absent => {
            ensure!(dummy.optional, ArgumentCount, "it is absent, but is not OPTIONAL");
            Given::Absent
        }
        Actual::C(CValue::Scalar(code)) if dummy.procedure => {
            let length = dummy.ty.length.as_ref().and_then(Extent::constant);
            Given::Procedure(address(code)?, length.unwrap_or(0).into())
        }
        Actual::C(CValue::Pair(code, length)) if dummy.procedure => {
            ensure!(dummy.ty.is_character(), ArgumentType, "this procedure takes no length");
            Given::Procedure(address(code)?, require_index(f, "the length", length.into())?)
        }
        _ if dummy.procedure => {
            return Err(error!(ArgumentType, "a dummy procedure takes an address, not data"));
        }
        Actual::Constant(_) | Actual::Logical(_) | Actual::Real4(_) | Actual::Real8(_) => {
            actual.literal(ty)?.map_or(Given::Absent, Given::Literal)
        }
        Actual::C(CValue::Memory(first)) => {
            ensure!(
                matches!(place.passing, Passing::Address | Passing::Value(_))
                    && !dummy.ty.is_character()
                    && (!dummy.value || dummy.is_plain_scalar() && !place.element.polymorphic),
                ArgumentType,
                "an address alone does not describe the argument; pass a view"
            );
            Given::At(address(first)?, place.element)
        }
        Actual::C(CValue::Pair(first, length)) if dummy.ty.is_character() => {
            Given::At(address(first)?, require_element(f, Element::character(ty, length))?)
        }
        Actual::C(CValue::Scalar(value))
            if ty.category() == Category::Integer
                && u32::from(ty.kind()) != f.pointer.bytes()
                && require_value(f, value)? == f.pointer =>
        {
            match constant_behind(f, value) {
                Some(number) => require_actual(f, dummy, place, number.into())?,
                None => Given::Index(value),
            }
        }
        Actual::C(value) => {
            ensure!(
                dummy.ty.is_number(),
                ArgumentType,
                "a bare value has no Fortran type to match with {ty}; pass a scalar or a view"
            );
            let scalar = Scalar::from_c(ty, value)?;
            require_scalar(f, scalar).map(|()| Given::Scalar(scalar))?
        }
        Actual::Scalar(scalar) => require_scalar(f, scalar).map(|()| Given::Scalar(scalar))?,
        Actual::Text(text) => Given::Text(text),
        Actual::View(view) => require_view(f, view).map(|()| Given::View(view))?,
        Actual::Descriptor(it) => Given::Descriptor(require_descriptor(f, &it)?),
    })
}

fn facts(f: &Emitter, dummy: &Dummy, given: &Given) -> Option<Facts> {
    let value = |ty| Facts { ty, rank: Some(0), bytes: None, size: Some(1), is_variable: false };
    let variable = |ty, rank, bytes, size| Facts { ty, rank, bytes, size, is_variable: true };
    let bytes = |element: &Element| constant_size(f, element).filter(|_| !element.polymorphic);
    Some(match given {
        Given::Absent | Given::Procedure(..) => return None,
        Given::Literal(literal) => value(literal.ty),
        Given::Scalar(scalar) => value(scalar.ty()),
        Given::Index(_) => value(dummy.ty.ty),
        Given::Text(text) => {
            Facts { bytes: Some(text.len() as i64), ..value(ElementType::CHARACTER1) }
        }
        Given::At(_, element) => variable(element.ty, Some(0), bytes(element), None),
        Given::View(view) => {
            // A scalar may be an element, which stands for the rest of its array.
            let size = view.constant_size().filter(|_| view.rank() > 0);
            variable(view.ty(), Some(view.rank()), view.element_size().constant(), size)
        }
        Given::Descriptor(it) => variable(it.element.ty, it.rank, bytes(&it.element), None),
    })
}

fn require_match(
    f: &Emitter,
    dummy: &Dummy,
    place: &Placement,
    given: &Given,
    facts: &Facts,
) -> Result<()> {
    let (actual, declared) = (facts.ty, dummy.ty.ty);
    ensure!(
        actual == declared || declared == ElementType::UNLIMITED,
        ArgumentType,
        "the actual argument is {actual}, but the dummy is {declared}"
    );
    if let Passing::Foreign(format) = place.passing {
        require_in_gfortran(actual, format == Foreign::Binding)?;
    }
    if let (Category::Derived, Some(bytes), Some(size)) =
        (declared.category(), facts.bytes, constant_size(f, &place.element))
    {
        ensure!(
            bytes == size || (bytes > size && dummy.ty.polymorphic),
            ArgumentType,
            "the actual argument's type has {bytes} bytes, but the dummy's has {size}"
        );
    }
    ensure!(
        facts.is_variable || dummy.intent.is_none_or(|intent| intent == Intent::In),
        ArgumentType,
        "INTENT(OUT) and INTENT(INOUT) need a variable, not a value; pass a view"
    );
    require_rank(dummy, given, facts)?;
    if dummy.is_dynamic() {
        require_dynamic(dummy, given)?;
    }
    let Given::View(view) = given else { return Ok(()) };
    ensure!(
        !(dummy.ty.polymorphic && actual == ElementType::DERIVED) || view.type_info() != 0.into(),
        ArgumentType,
        "a polymorphic dummy needs the type's description: give it to `Element::derived`"
    );
    let needs_shape = matches!(dummy.shape, Shape::Colons(_))
        || dummy.is_dynamic()
        || dummy.value
        || (dummy.needs_contiguous_data() && view.constant_contiguity() != Some(true));
    ensure!(
        !(needs_shape && view.extents == Extents::AssumedSize),
        Shape,
        "an assumed-size array has no shape; take a section with an upper bound"
    );
    Ok(())
}

fn require_rank(dummy: &Dummy, given: &Given, facts: &Facts) -> Result<()> {
    let Some(declared) = dummy.shape.rank() else { return Ok(()) };
    let actual = facts.rank.ok_or_else(|| {
        error!(Rank, "only an assumed-rank dummy takes an assumed-rank array; select its rank")
    })?;
    let is_sequence = match given {
        Given::Text(_) => true,
        Given::View(_) | Given::At(..) => actual > 0 || !dummy.value,
        _ => actual > 0,
    };
    ensure!(
        if dummy.shape.is_sequence() { is_sequence } else { actual == declared },
        Rank,
        "the actual argument has rank {actual}, but the dummy has rank {declared}"
    );
    Ok(())
}

/// F2018 15.5.2.5 to 15.5.2.7.
fn require_dynamic(dummy: &Dummy, given: &Given) -> Result<()> {
    let takes_targets = dummy.attribute == Attribute::Pointer && dummy.intent == Some(Intent::In);
    let element = match given {
        Given::Descriptor(it) if it.attribute == dummy.attribute => it.element,
        Given::Descriptor(Descriptor { rank: Some(_), .. }) | Given::View(_) if takes_targets => {
            return Ok(());
        }
        _ => {
            let attribute = dummy.attribute;
            return Err(error!(ArgumentType, "the dummy is {attribute}, so the actual must be"));
        }
    };
    if takes_targets {
        return Ok(());
    }
    ensure!(
        element.ty == dummy.ty.ty,
        ArgumentType,
        "the callee may give the dummy any type, but the actual argument is {}",
        element.ty
    );
    // A bare derived type says neither `TYPE` nor `CLASS`.
    ensure!(
        element.length.is_none() || element.polymorphic == dummy.ty.polymorphic,
        ArgumentType,
        "the dummy and the actual argument must both be polymorphic, or neither"
    );
    ensure!(
        element.length.is_none() || !dummy.has_deferred_length(),
        ArgumentType,
        "the dummy has a deferred length, so the actual argument must have one"
    );
    Ok(())
}

/// Refuses an actual argument that is known to be too short for its dummy.
fn require_room(
    dummy: &Dummy,
    facts: &Facts,
    value_of: impl Fn(&str) -> Option<i64>,
) -> Result<()> {
    let constant = |extent: &Extent| extent.constant_given(&value_of).map(i128::from);
    let actual = facts.bytes.map(|bytes| (bytes / dummy.ty.kind()).into());
    let lengths = match &dummy.ty.length {
        Some(length) => actual.zip(constant(length)),
        None => Some((1, 1)),
    };
    let Some((actual, declared)) = lengths else { return Ok(()) };
    if !dummy.shape.is_sequence() {
        ensure!(
            actual == declared || (actual > declared && dummy.is_plain_scalar()),
            Shape,
            "the actual argument has the length {actual}, but the dummy has {declared}"
        );
    }
    let Shape::Explicit(extents) = &dummy.shape else { return Ok(()) };
    let needed = extents.iter().try_fold(declared, |n, it| Some(n.saturating_mul(constant(it)?)));
    if let (Some(size), Some(needed)) = (facts.size, needed) {
        let unit = if dummy.ty.length.is_some() { "characters" } else { "elements" };
        let actual = actual * i128::from(size);
        ensure!(
            actual >= needed,
            Shape,
            "the actual argument has {actual} {unit}, but the dummy has {needed}"
        );
    }
    Ok(())
}
