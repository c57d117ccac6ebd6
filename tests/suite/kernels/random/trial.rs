//! What one run of a kernel is given, and what the interpreter makes of it.

use std::ops::Range;

use fastrand::Rng;
use fortlift::internals::{
    Bindings, CELL, Element, Geometry, Kernel, Lane, RESULT_CELLS, Stride, interpret,
};

use super::generate::number;

/// Memory that one operand has, or several that overlap.
pub struct Room {
    pub bytes: Range<usize>,
    lane: Lane,
}

pub struct Trial {
    pub bindings: Bindings,
    pub rooms: Vec<Room>,
    /// Each operand's, unless it is a position.
    pub room_of: Vec<Option<usize>>,
    memory: Vec<u8>,
}

impl Trial {
    /// The first or the second axis has this length.
    pub fn new(kernel: &Kernel, length: i64, rng: &mut Rng) -> Self {
        let axes = kernel.inner + kernel.outer;
        let mut extents =
            Vec::from_iter((0..axes).map(|_| [0, 1, 2, 2, 3, 3, 5, 9][rng.usize(..8)]));
        extents[rng.usize(..axes.min(2))] = length;
        let scalars = kernel.scalars.iter().map(|lane| number(rng, *lane)).collect();
        let bindings = Bindings { scalars, extents, operands: Vec::new() };
        let mut trial =
            Self { bindings, rooms: Vec::new(), room_of: Vec::new(), memory: Vec::new() };

        // Operands often share a layout, as they do in programs.
        let (usual, written) =
            (rng.u64(..), kernel.written().filter(|_| kernel.may_overlap && rng.bool()));
        let mut spans: Vec<(Lane, Range<i64>)> = Vec::new();
        let mut shared = None;
        for (number, operand) in kernel.operands.iter().enumerate() {
            let layout = &mut Rng::with_seed(if rng.u8(..5) == 0 { rng.u64(..) } else { usual });
            let strides = trial.strides(kernel, number, layout);
            let (size, lane) = (operand.element.size(), operand.element.lane());
            if operand.element == Element::Position {
                trial.room_of.push(None);
                trial.bindings.operands.push((1, strides));
                continue;
            }
            let overlaps = written.is_some_and(|it| {
                it == number || kernel.operands[it].element.lane() == lane && rng.bool()
            });
            let base = if overlaps { rng.i64(-2..3) * i64::from(lane.bytes) } else { 0 };
            let reaches = strides
                .iter()
                .zip(&trial.bindings.extents)
                .map(|(stride, extent)| stride * (extent - 1));
            let span = match trial
                .bindings
                .extents
                .iter()
                .zip(&strides)
                .any(|(extent, stride)| *extent == 0 && *stride != 0)
            {
                true => base..base,
                false => reaches.fold(base..base + size, |it, reach| {
                    it.start + reach.min(0)..it.end + reach.max(0)
                }),
            };
            let room = if overlaps { *shared.get_or_insert(spans.len()) } else { spans.len() };
            match spans.get_mut(room) {
                Some((_, all)) => *all = all.start.min(span.start)..all.end.max(span.end),
                None => spans.push((lane, span)),
            }
            trial.room_of.push(Some(room));
            trial.bindings.operands.push((base, strides));
        }
        for (lane, span) in &spans {
            let (start, size) = (trial.memory.len(), usize::from(lane.bytes));
            for _ in 0..(span.end - span.start) as usize / size {
                trial.memory.extend(&number(rng, *lane).to_le_bytes()[..size]);
            }
            trial.rooms.push(Room { bytes: start..trial.memory.len(), lane: *lane });
        }
        for ((base, _), room) in trial.bindings.operands.iter_mut().zip(&trial.room_of) {
            *base +=
                room.map_or(0, |room| trial.rooms[room].bytes.start as i64 - spans[room].1.start);
        }
        trial
    }

    /// No two elements of an operand that is written share an address.
    fn strides(&self, kernel: &Kernel, number: usize, rng: &mut Rng) -> Vec<i64> {
        let (operand, extents) = (&kernel.operands[number], &self.bindings.extents);
        let mut stores = kernel.stages.iter().flat_map(|stage| &stage.stores);
        let is_written =
            kernel.destination == Some(number) || stores.any(|it| it.operand == number);
        let (is_plain, mut order) =
            (operand.element == Element::Position || rng.bool(), Vec::from_iter(0..extents.len()));
        if operand.element != Element::Position && rng.u8(..3) == 0 {
            rng.shuffle(&mut order);
        }
        order.sort_by_key(|axis| operand.strides[*axis] == Stride::Any);
        let (mut strides, mut span) = (vec![0; extents.len()], operand.element.size());
        for axis in order {
            let step =
                if is_plain { 1 } else { [1, 1, -1, 2, -3, i64::from(is_written)][rng.usize(..6)] };
            strides[axis] = operand.strides[axis].constant(operand.element).unwrap_or(span * step);
            span = span.max(strides[axis].abs() * extents[axis]);
        }
        strides
    }

    fn in_byte_order(&self, mut memory: Vec<u8>, big_endian: bool) -> Vec<u8> {
        for room in self.rooms.iter().filter(|_| big_endian) {
            memory[room.bytes.clone()].chunks_mut(room.lane.bytes.into()).for_each(<[u8]>::reverse);
        }
        memory
    }

    pub fn memory(&self, big_endian: bool) -> Vec<u8> {
        self.in_byte_order(self.memory.clone(), big_endian)
    }

    /// The kernel's argument. `moved` says how far each room is from its place in the memory.
    pub fn block(&self, kernel: &Kernel, moved: &[i64], big_endian: bool) -> Vec<u8> {
        let Bindings { scalars, extents, operands } = &self.bindings;
        let words = kernel.geometry().map(|word| match word {
            Geometry::Extent(axis) => extents[axis],
            Geometry::Base(operand) => {
                operands[operand].0 + self.room_of[operand].map_or(0, |room| moved[room])
            }
            Geometry::Stride { operand, axis } => operands[operand].1[axis],
        });
        let all = kernel
            .scalars
            .iter()
            .copied()
            .zip(scalars.iter().copied())
            .chain(words.map(|it| (Lane::I64, it as u128)));
        [0x55; RESULT_CELLS * CELL]
            .into_iter()
            .chain(all.flat_map(|(lane, bits)| cell(lane, bits, big_endian)))
            .collect()
    }

    /// Compares a block and the memory after a run with what they should be.
    pub fn check(
        &self,
        kernel: &Kernel,
        block: &[u8],
        memory: &[u8],
        big_endian: bool,
    ) -> Result<(), String> {
        let mut expected = self.memory.clone();
        let mut results = Vec::from_iter(kernel.results().into_iter().zip(interpret(
            kernel,
            &self.bindings,
            &mut expected,
        )));
        results.extend(kernel.may_overlap.then_some((Lane::I64, 0)));
        let fault = |what: String| Err(format!("{what}\n{kernel}\n{:?}", self.bindings));
        for ((lane, bits), actual) in results.into_iter().zip(block.chunks(CELL)) {
            if cell(lane, bits, big_endian)[..lane.bytes.into()] != actual[..lane.bytes.into()] {
                return fault(format!("a result is {actual:x?}, not {bits:#x}"));
            }
        }
        let expected = self.in_byte_order(expected, big_endian);
        match expected.iter().zip(memory).position(|(expected, actual)| expected != actual) {
            Some(place) => {
                fault(format!("byte {place} is {:#x}, not {:#x}", memory[place], expected[place]))
            }
            None => Ok(()),
        }
    }
}

fn cell(lane: Lane, bits: u128, big_endian: bool) -> [u8; CELL] {
    let mut bytes = bits.to_le_bytes();
    if big_endian {
        bytes[..lane.bytes.into()].reverse();
    }
    bytes
}
