//! Copy-in and copy-out, for a callee that needs contiguous data.
//!
//! A call site holds only the test for contiguity. The loops are in helpers, one pair for each
//! element size in a module, that take a descriptor of any rank.

use std::ops::Deref;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_module::FuncId;

use super::any_rank::{
    fold_dimensions, read_dimension, read_header, skip_dimensions, stored_contiguity,
};
use super::stored::{
    descriptor_slot, read_field, require_descriptor, write_descriptor, write_field,
};
use super::view::{Extents, require_view};
use super::{Descriptor, Element, View, element::constant_size, embox, inquiry::contiguity};
use crate::call::failure::report;
use crate::clif::control::{branch, continue_in, counted_loop, either, jump, when};
use crate::clif::heap::{Claim, allocate_object, free_settled, settle};
use crate::clif::index::{
    add, compare, materialize, min, multiply, not, or, select, subtract, truth,
};
use crate::clif::memory::{copy_bytes, read, resolve, write};
use crate::clif::symbols::{call_function, require_machine};
use crate::clif::validate::{require_open_block, require_value};
use crate::clif::walk::{Axis, Values, walk};
use crate::clif::{Emitter, Flag, Index, define::helper, integer_type, symbols};
use crate::error::{Result, ensure};
use crate::layout::{Attribute, Field, MAX_RANK};
use crate::types::ElementType;

/// What a procedure does with a dummy argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Intent {
    /// `INTENT(IN)`: it only reads.
    In,
    /// `INTENT(OUT)`: it only writes.
    Out,
    /// `INTENT(INOUT)`, or no stated intent.
    #[default]
    InOut,
}

/// A contiguous stand-in for an array: the array itself if it is contiguous, or else a copy.
///
/// Use it as the [`View`] or [`Descriptor`] that it holds, then [`copy_out`](Emitter::copy_out).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "it may own a copy at run time: pass it to `Emitter::copy_out`"]
pub struct Packed<T = View> {
    contiguous: T,
    data: Value,
    /// `None` if it was clear while emitting that no copy is needed.
    copy: Option<Duplicate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Duplicate {
    /// Null at run time if no copy was made.
    buffer: Value,
    /// A descriptor of ours, which the callee cannot change.
    original: Value,
    unit: Option<Type>,
    intent: Intent,
}

impl<T> Packed<T> {
    /// The address of the first element; null for an absent argument.
    pub fn data(&self) -> Value {
        self.data
    }
}

impl<T> Deref for Packed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contiguous
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    In,
    Out,
}

impl Emitter<'_, '_> {
    /// A contiguous view with the same bounds. It copies, to memory from `malloc`, only if the
    /// array is not contiguous at run time. The copy is shallow, as Flang's is.
    pub fn copy_in(&mut self, view: &View, intent: Intent) -> Result<Packed> {
        require_view(self, view)?;
        if view.constant_contiguity() == Some(true) {
            let data = resolve(self, view.base);
            return Ok(Packed { contiguous: packed_at(self, view, data), data, copy: None });
        }
        ensure!(
            view.extents != Extents::AssumedSize,
            Shape,
            "an assumed-size array that may not be contiguous cannot be copied"
        );
        require_machine(self, self.target())?;

        let contiguous = contiguity(self, view);
        let (data, copy) = copy_unless(self, view, contiguous, intent)?;
        Ok(Packed { contiguous: packed_at(self, view, data), data, copy: Some(copy) })
    }

    /// [`copy_in`](Self::copy_in) for a descriptor of any rank, which may be absent.
    ///
    /// If its address or its base is null, nothing is copied, and the result has that address and
    /// null [`data`](Packed::data): so it can be passed on to an `OPTIONAL` dummy argument.
    pub fn copy_in_descriptor(
        &mut self,
        source: &Descriptor,
        intent: Intent,
    ) -> Result<Packed<Descriptor>> {
        let source = require_descriptor(self, source)?;
        require_machine(self, self.target())?;
        let size = constant_size(self, &source.element).filter(|_| !source.element.polymorphic);
        let unit = size.and_then(|bytes| unit(bytes.into()));
        let original = descriptor_slot(self, source.rank.unwrap_or(MAX_RANK));
        let (word, null) = (self.pointer, materialize(self, 0.into()));
        // Each arm gives the descriptor, the data and the buffer.
        let unchanged = |data| move |_: &mut Emitter| Ok(vec![source.address, data, null]);
        let absent = compare(self, IntCC::Equal, source.address, 0);
        let claim = Claim::new(self);
        let chosen = branch(self, absent, &[word; 3], unchanged(null), |f| {
            let base = read_field(f, source.address, Field::Base);
            let unallocated = compare(f, IntCC::Equal, base, 0);
            let contiguous = stored_contiguity(f, &source)?;
            let ready = or(f, unallocated, contiguous);
            branch(f, ready, &[word; 3], unchanged(base), |f| {
                f.copy_descriptor(&source, original)?;
                let buffer = pack_into(f, claim, original, unit, intent, source.element.ty)?;
                Ok(vec![describe_buffer(f, &source, buffer)?, buffer, buffer])
            })
        })?;
        claim.attach(self, chosen[2]);
        Ok(Packed {
            contiguous: Descriptor { address: chosen[0], ..source },
            data: chosen[1],
            copy: Some(Duplicate { buffer: chosen[2], original, unit, intent }),
        })
    }

    /// If there was a copy, writes it back unless the intent is `In`, and frees it. Where control
    /// flow forks, pass a clone on each path.
    pub fn copy_out<T>(&mut self, packed: Packed<T>) -> Result<()> {
        require_open_block(self)?;
        let Some(Duplicate { buffer, original, unit, intent }) = packed.copy else { return Ok(()) };
        let ours = |value| require_value(self, value).is_ok_and(|ty| ty == self.pointer);
        ensure!(ours(buffer) && ours(original), Builder, "the copy was made in another function");
        require_machine(self, self.target())?;
        let copied = compare(self, IntCC::NotEqual, buffer, 0);
        let claim = settle(self, buffer);
        when(self, copied, |f| {
            if intent != Intent::In {
                let mover = mover(f, Direction::Out, unit)?;
                call_function(f, mover, &[original, buffer]);
            }
            free_settled(f, claim, buffer)
        })
    }
}

/// The address of the view's elements, or of a contiguous copy of them. Without elements it is kept.
fn copy_unless(
    f: &mut Emitter,
    view: &View,
    is_kept: Flag,
    intent: Intent,
) -> Result<(Value, Duplicate)> {
    let (original, unit) = (descriptor_slot(f, view.rank()), unit(view.element_size()));
    let null = |f: &mut Emitter| Ok(vec![materialize(f, 0.into())]);
    let claim = Claim::new(f);
    let buffer = branch(f, is_kept, &[f.pointer], null, |f| {
        write_descriptor(f, view, Attribute::Other, original);
        Ok(vec![pack_into(f, claim, original, unit, intent, view.ty())?])
    })?[0];
    claim.attach(f, buffer);
    let base = resolve(f, view.base);
    let data = select(f, is_kept, base, buffer);
    Ok((materialize(f, data), Duplicate { buffer, original, unit, intent }))
}

/// A copy to read if the condition holds, for which the array must have elements; else the view itself.
pub(crate) fn copy_if(f: &mut Emitter, view: &View, condition: Flag) -> Result<Packed> {
    let is_kept = not(f, condition);
    let (data, copy) = copy_unless(f, view, is_kept, Intent::In)?;
    let mut either = View { contiguous: view.contiguous_dimensions(), ..packed_at(f, view, data) };
    let dimensions = either.dimensions.iter_mut().zip(&view.dimensions);
    for (packed, own) in dimensions.skip(either.contiguous) {
        packed.stride = select(f, is_kept, own.stride, packed.stride);
    }
    Ok(Packed { contiguous: either, data, copy: Some(copy) })
}

/// Even a contiguous view may have any stride in a dimension of one element.
fn packed_at(f: &mut Emitter, view: &View, data: Value) -> View {
    let mut packed = View { base: data.into(), contiguous: view.rank(), ..view.clone() };
    let mut stride = view.element_size();
    for dimension in &mut packed.dimensions {
        dimension.stride = stride;
        stride = multiply(f, stride, dimension.extent);
    }
    packed
}

/// A new buffer for the array, which has elements and is not contiguous.
fn pack_into(
    f: &mut Emitter,
    claim: Claim,
    original: Value,
    unit: Option<Type>,
    intent: Intent,
    ty: ElementType,
) -> Result<Value> {
    let signature = symbols::signature(f, &[f.pointer], &[f.pointer]);
    let allocator = helper(f, "fortlift.copy.allocate", &signature, |f, parameters| {
        let start = [read_field(f, parameters[0], Field::ElementLength).into()];
        let [bytes] = fold_dimensions(f, &any(parameters[0]), start, |f, _, d, [bytes]| {
            // A size that overflows, like an assumed one, stays at -1, which `malloc` refuses.
            let (least, overflows) =
                (min(f, bytes, d.extent), embox::overflows(f, bytes, d.extent));
            let negative = compare(f, IntCC::SignedLessThan, least, 0);
            let (failed, product) = (or(f, negative, overflows), multiply(f, bytes, d.extent));
            [select(f, failed, -1, product)]
        })?;
        Ok(vec![allocate_object(f, bytes)?])
    })?;
    let buffer = call_function(f, allocator, &[original])[0];
    let failed = compare(f, IntCC::Equal, buffer, 0);
    report(f, failed, "there is no memory for a contiguous copy of an array", &[])?;
    claim.own(f, buffer)?;
    // On entry, a callee finalises and deallocates the components of an INTENT(OUT) argument.
    if intent != Intent::Out || Element::from(ty).has_addendum() {
        let mover = mover(f, Direction::In, unit)?;
        call_function(f, mover, &[original, buffer]);
    }
    Ok(buffer)
}

fn describe_buffer(f: &mut Emitter, source: &Descriptor, buffer: Value) -> Result<Value> {
    let address = descriptor_slot(f, source.rank.unwrap_or(MAX_RANK));
    f.copy_descriptor(source, address)?;
    write_field(f, address, Field::Base, buffer);
    let start = [read_field(f, address, Field::ElementLength).into()];
    fold_dimensions(f, source, start, |f, position, dimension, [stride]| {
        let (place, position) = skip_dimensions(f, address, position);
        write_field(f, place, Field::Stride(position), stride);
        [multiply(f, stride, dimension.extent)]
    })?;
    Ok(address)
}

/// The helper `(descriptor, buffer)`. The array has elements and a rank of at least 1.
fn mover(f: &mut Emitter, direction: Direction, unit: Option<Type>) -> Result<FuncId> {
    let way = if direction == Direction::In { "In" } else { "Out" };
    let name = format!("fortlift.copy.{way}.{}", unit.map_or(0, Type::bytes));
    helper(f, &name, &symbols::signature(f, &[f.pointer; 2], &[]), |f, parameters| {
        let (array, buffer, word) = (any(parameters[0]), parameters[1], f.pointer);
        let (header, inner) = (read_header(f, &array), read_dimension(f, array.address, 0.into()));
        // The subscripts of the current column, from 0, in the shape of a descriptor.
        let counters = descriptor_slot(f, MAX_RANK);
        let [columns] = fold_dimensions(f, &array, [1.into()], |f, position, d, [columns]| {
            let (place, at) = skip_dimensions(f, counters, position);
            write_field(f, place, Field::Extent(at), 0);
            let first = compare(f, IntCC::Equal, position, 0);
            let extent = select(f, first, 1, d.extent);
            [multiply(f, columns, extent)]
        })?;
        let column_bytes = multiply(f, inner.extent, header.element_size);
        let adjacent = compare(f, IntCC::Equal, inner.stride, header.element_size);
        counted_loop(f, columns, &[header.base, buffer], |f, column, state| {
            let later = compare(f, IntCC::NotEqual, column, 0);
            let stay = |_: &mut Emitter| Ok(vec![state[0]]);
            let advance = |f: &mut Emitter| next_column(f, array.address, counters, state[0]);
            let place = branch(f, later, &[word], advance, stay)?[0];
            let whole =
                |f: &mut Emitter| move_bytes(f, direction, None, [place, state[1]], column_bytes);
            either(f, adjacent, whole, |f| {
                let axis = Axis {
                    extent: inner.extent,
                    strides: [inner.stride, header.element_size][..].into(),
                };
                walk(f, &[axis], &[place.into(), state[1].into()], &[], &mut |f, at| {
                    let pair = [0, 1].map(|which| resolve(f, at.addresses[which]));
                    move_bytes(f, direction, unit, pair, header.element_size)
                        .map(|()| Values::new())
                })
                .map(drop)
            })?;
            let next = add(f, state[1], column_bytes);
            Ok(vec![place, materialize(f, next)])
        })
        .map(|_| Vec::new())
    })
}

/// Counts on from the column at `place`, which is not the last, carrying as an odometer does.
fn next_column(f: &mut Emitter, array: Value, counters: Value, place: Value) -> Result<Vec<Value>> {
    let [carry, done] = [(); 2].map(|()| f.builder.create_block());
    let [position, from] = [(); 2].map(|()| f.builder.append_block_param(carry, f.pointer));
    let second = materialize(f, 1.into());
    jump(f, carry, &[second, place]);
    f.builder.switch_to_block(carry);
    let dimension = read_dimension(f, array, position.into());
    let (counter, at) = skip_dimensions(f, counters, position.into());
    let before = read_field(f, counter, Field::Extent(at));
    let after = add(f, before, 1);
    let wraps = compare(f, IntCC::Equal, after, dimension.extent);
    let after = select(f, wraps, 0, after);
    write_field(f, counter, Field::Extent(at), after);
    let steps = subtract(f, after, before);
    let bytes = multiply(f, steps, dimension.stride);
    let next = [add(f, position, 1), add(f, from, bytes)].map(|it| materialize(f, it));
    let wraps = truth(f, wraps);
    f.ins().brif(wraps, carry, &next.map(Into::into), done, &[]);
    f.builder.seal_block(carry);
    continue_in(f, done);
    Ok(vec![next[1]])
}

fn move_bytes(
    f: &mut Emitter,
    direction: Direction,
    unit: Option<Type>,
    [array, buffer]: [Value; 2],
    bytes: Index,
) -> Result<()> {
    let (to, from) = if direction == Direction::In { (buffer, array) } else { (array, buffer) };
    let Some(unit) = unit else { return copy_bytes(f, to, from, bytes) };
    let value = read(f, unit, from);
    write(f, value, to);
    Ok(())
}

/// The type that moves a whole element in one load, if there is one.
fn unit(bytes: Index) -> Option<Type> {
    match bytes.constant()? {
        bytes @ (1 | 2 | 4 | 8) => Some(integer_type(bytes as u32)),
        16 => Some(types::I128),
        _ => None,
    }
}

/// A descriptor as the helpers see it: they read neither its type nor its addendum.
fn any(address: Value) -> Descriptor {
    Descriptor::assumed_rank(address, ElementType::INTEGER1)
}
