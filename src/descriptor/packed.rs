//! Copy-in and copy-out, for a callee that needs contiguous data.
//!
//! A call site holds only the test for contiguity. The loops are in helpers, one pair for each
//! element size in a module, that take a descriptor of any rank.

use std::ops::Deref;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_module::FuncId;

use super::view::Extents;
use super::{Descriptor, Element, View};
use crate::clif::{Emitter, Index, integer_type};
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
        self.require_view(view)?;
        if view.constant_contiguity() == Some(true) {
            let data = self.resolve(view.base);
            return Ok(Packed { contiguous: self.packed_at(view, data), data, copy: None });
        }
        ensure!(
            view.extents != Extents::AssumedSize,
            Shape,
            "an assumed-size array that may not be contiguous cannot be copied"
        );
        self.require_machine(self.target())?;

        let (original, unit) = (self.descriptor_slot(view.rank()), unit(view.element_size()));
        let contiguous = self.contiguity(view);
        let null = |f: &mut Self| Ok(vec![f.materialize(0.into())]);
        let buffer = self.branch(contiguous, &[self.pointer], null, |f| {
            f.write_descriptor(view, Attribute::Other, original);
            Ok(vec![f.pack_into(original, unit, intent, view.ty())?])
        })?[0];
        let base = self.resolve(view.base);
        let data = self.select(contiguous, base, buffer);
        let data = self.materialize(data);
        let copy = Some(Duplicate { buffer, original, unit, intent });
        Ok(Packed { contiguous: self.packed_at(view, data), data, copy })
    }

    /// Even a contiguous view may have any stride in a dimension of one element.
    fn packed_at(&mut self, view: &View, data: Value) -> View {
        let mut packed = View { base: data.into(), contiguous: view.rank(), ..view.clone() };
        let mut stride = view.element_size();
        for dimension in &mut packed.dimensions {
            dimension.stride = stride;
            stride = self.multiply(stride, dimension.extent);
        }
        packed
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
        let source = self.require_descriptor(source)?;
        self.require_machine(self.target())?;
        let size = self.constant_size(&source.element).filter(|_| !source.element.polymorphic);
        let unit = size.and_then(|bytes| unit(bytes.into()));
        let original = self.descriptor_slot(source.rank.unwrap_or(MAX_RANK));
        let (word, null) = (self.pointer, self.materialize(0.into()));
        // Each arm gives the descriptor, the data and the buffer.
        let unchanged = |data| move |_: &mut Self| Ok(vec![source.address, data, null]);
        let absent = self.compare(IntCC::Equal, source.address, 0);
        let chosen = self.branch(absent, &[word; 3], unchanged(null), |f| {
            let base = f.read_field(source.address, Field::Base);
            let unallocated = f.compare(IntCC::Equal, base, 0);
            let contiguous = f.stored_contiguity(&source)?;
            let ready = f.or(unallocated, contiguous);
            f.branch(ready, &[word; 3], unchanged(base), |f| {
                f.copy_descriptor(&source, original)?;
                let buffer = f.pack_into(original, unit, intent, source.element.ty)?;
                Ok(vec![f.describe_buffer(&source, buffer)?, buffer, buffer])
            })
        })?;
        Ok(Packed {
            contiguous: Descriptor { address: chosen[0], ..source },
            data: chosen[1],
            copy: Some(Duplicate { buffer: chosen[2], original, unit, intent }),
        })
    }

    /// If there was a copy, writes it back unless the intent is `In`, and frees it. Where control
    /// flow forks, pass a clone on each path.
    pub fn copy_out<T>(&mut self, packed: Packed<T>) -> Result<()> {
        self.require_open_block()?;
        let Some(Duplicate { buffer, original, unit, intent }) = packed.copy else { return Ok(()) };
        let ours = |value| self.require_value(value).is_ok_and(|ty| ty == self.pointer);
        ensure!(ours(buffer) && ours(original), Builder, "the copy was made in another function");
        self.require_machine(self.target())?;
        let copied = self.compare(IntCC::NotEqual, buffer, 0);
        self.when(copied, |f| {
            if intent != Intent::In {
                let mover = f.mover(Direction::Out, unit)?;
                f.call_function(mover, &[original, buffer]);
            }
            f.call_libc("free", &[buffer], 0).map(drop)
        })
    }

    /// A new buffer for the array, which has elements and is not contiguous.
    fn pack_into(
        &mut self,
        original: Value,
        unit: Option<Type>,
        intent: Intent,
        ty: ElementType,
    ) -> Result<Value> {
        let signature = self.signature(&[self.pointer], &[self.pointer]);
        let allocator = self.helper("fortlift.copy.allocate", &signature, |f, parameters| {
            let start = [f.read_field(parameters[0], Field::ElementLength).into()];
            let [bytes] = f.fold_dimensions(&any(parameters[0]), start, |f, _, d, [bytes]| {
                // A size that overflows, like an assumed one, stays at -1, which `malloc` refuses.
                let (least, overflows) = (f.min(bytes, d.extent), f.overflows(bytes, d.extent));
                let negative = f.compare(IntCC::SignedLessThan, least, 0);
                let (failed, product) = (f.or(negative, overflows), f.multiply(bytes, d.extent));
                [f.select(failed, -1, product)]
            })?;
            let bytes = f.materialize(bytes);
            f.call_libc("malloc", &[bytes], 1)
        })?;
        let buffer = self.call_function(allocator, &[original])[0];
        let failed = self.compare(IntCC::Equal, buffer, 0);
        self.report(failed, "there is no memory for a contiguous copy of an array", &[])?;
        // On entry, a callee finalises and deallocates the components of an INTENT(OUT) argument.
        if intent != Intent::Out || Element::from(ty).has_addendum() {
            let mover = self.mover(Direction::In, unit)?;
            self.call_function(mover, &[original, buffer]);
        }
        Ok(buffer)
    }

    fn describe_buffer(&mut self, source: &Descriptor, buffer: Value) -> Result<Value> {
        let address = self.descriptor_slot(source.rank.unwrap_or(MAX_RANK));
        self.copy_descriptor(source, address)?;
        self.write_field(address, Field::Base, buffer);
        let start = [self.read_field(address, Field::ElementLength).into()];
        self.fold_dimensions(source, start, |f, position, dimension, [stride]| {
            let (place, position) = f.skip_dimensions(address, position);
            f.write_field(place, Field::Stride(position), stride);
            [f.multiply(stride, dimension.extent)]
        })?;
        Ok(address)
    }

    /// The helper `(descriptor, buffer)`. The array has elements and a rank of at least 1.
    fn mover(&mut self, direction: Direction, unit: Option<Type>) -> Result<FuncId> {
        let name = format!("fortlift.copy.{direction:?}.{}", unit.map_or(0, Type::bytes));
        self.helper(&name, &self.signature(&[self.pointer; 2], &[]), |f, parameters| {
            let (array, buffer, word) = (any(parameters[0]), parameters[1], f.pointer);
            let (header, inner) =
                (f.read_header(&array), f.read_dimension(array.address, 0.into()));
            // The subscripts of the current column, from 0, in the shape of a descriptor.
            let counters = f.descriptor_slot(MAX_RANK);
            let [columns] =
                f.fold_dimensions(&array, [1.into()], |f, position, d, [columns]| {
                    let (place, at) = f.skip_dimensions(counters, position);
                    f.write_field(place, Field::Extent(at), 0);
                    let first = f.compare(IntCC::Equal, position, 0);
                    let extent = f.select(first, 1, d.extent);
                    [f.multiply(columns, extent)]
                })?;
            let column_bytes = f.multiply(inner.extent, header.element_size);
            let adjacent = f.compare(IntCC::Equal, inner.stride, header.element_size);
            f.counted_loop(columns, &[header.base, buffer], |f, column, state| {
                let later = f.compare(IntCC::NotEqual, column, 0);
                let stay = |_: &mut Emitter| Ok(vec![state[0]]);
                let advance = |f: &mut Emitter| f.next_column(array.address, counters, state[0]);
                let place = f.branch(later, &[word], advance, stay)?[0];
                let whole = |f: &mut Emitter| {
                    f.move_bytes(direction, None, [place, state[1]], column_bytes).map(|()| vec![])
                };
                f.branch(adjacent, &[], whole, |f| {
                    f.counted_loop(inner.extent, &[place, state[1]], |f, _, at| {
                        f.move_bytes(direction, unit, [at[0], at[1]], header.element_size)?;
                        let next = [f.add(at[0], inner.stride), f.add(at[1], header.element_size)];
                        Ok(next.map(|address| f.materialize(address)).into())
                    })
                    .map(|_| Vec::new())
                })?;
                let next = f.add(state[1], column_bytes);
                Ok(vec![place, f.materialize(next)])
            })
            .map(|_| Vec::new())
        })
    }

    /// Counts on from the column at `place`, which is not the last, carrying as an odometer does.
    fn next_column(&mut self, array: Value, counters: Value, place: Value) -> Result<Vec<Value>> {
        let [carry, done] = [(); 2].map(|()| self.builder.create_block());
        let [position, from] =
            [(); 2].map(|()| self.builder.append_block_param(carry, self.pointer));
        let second = self.materialize(1.into());
        self.jump(carry, &[second, place]);
        self.builder.switch_to_block(carry);
        let dimension = self.read_dimension(array, position.into());
        let (counter, at) = self.skip_dimensions(counters, position.into());
        let before = self.read_field(counter, Field::Extent(at));
        let after = self.add(before, 1);
        let wraps = self.compare(IntCC::Equal, after, dimension.extent);
        let after = self.select(wraps, 0, after);
        self.write_field(counter, Field::Extent(at), after);
        let steps = self.subtract(after, before);
        let bytes = self.multiply(steps, dimension.stride);
        let next = [self.add(position, 1), self.add(from, bytes)].map(|it| self.materialize(it));
        let wraps = self.truth(wraps);
        self.ins().brif(wraps, carry, &next.map(Into::into), done, &[]);
        self.builder.seal_block(carry);
        self.continue_in(done);
        Ok(vec![next[1]])
    }

    fn move_bytes(
        &mut self,
        direction: Direction,
        unit: Option<Type>,
        [array, buffer]: [Value; 2],
        bytes: Index,
    ) -> Result<()> {
        let (to, from) = if direction == Direction::In { (buffer, array) } else { (array, buffer) };
        match unit {
            Some(unit) => {
                let value = self.read(unit, from);
                self.write(value, to);
            }
            None => {
                let bytes = self.materialize(bytes);
                self.call_libc("memcpy", &[to, from, bytes], 1)?;
            }
        }
        Ok(())
    }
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
