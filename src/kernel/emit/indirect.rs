//! What is done a lane at a time, by way of memory: computed addresses, and calls.

use smallvec::smallvec;

use super::code::{Code, Words};
use super::machine::{Shape, Test, Transfer::Plain, Value, Values, Word};
use crate::kernel::convention::Row;
use crate::kernel::ir::Lane;

/// Each lane's address. One that the mask leaves out is on the stack, which takes no branch.
fn addresses(code: &mut Code, mut vector: Value, mask: Option<Value>) -> Words {
    let (count, room) = (vector.shape.count, code.scratch(128));
    if let Some(mask) = mask {
        let elsewhere = code.value_of(Word::from(room).plus(64));
        let elsewhere = code.transfer(elsewhere);
        let elsewhere = if count > 1 { code.splat(elsewhere, count.into()) } else { elsewhere };
        vector = code.blend(mask, vector, elsewhere);
    }
    if count == 1 {
        return smallvec![code.transfer(vector).into()];
    }
    code.store(vector, room, 0, Plain);
    (0..count).map(|lane| code.load(Shape::WORD, room, 8 * i32::from(lane), Plain).into()).collect()
}

pub fn gather(code: &mut Code, lane: Lane, vector: Value, mask: Option<Value>) -> Value {
    if let Some(gathered) = code.gather(lane, vector, mask) {
        return gathered;
    }
    let addresses = addresses(code, vector, mask);
    vector_of(code, &addresses, &mut |code, address| code.read(Shape::new(lane, 1), address, Plain))
}

pub fn scatter(code: &mut Code, vector: Value, parts: &[Value], mask: Option<Value>) {
    let addresses = addresses(code, vector, mask);
    write_lanes(code, &addresses, parts);
}

/// Each lane of these parts to an address of its own, in order.
pub fn write_lanes(code: &mut Code, addresses: &[Word], parts: &[Value]) {
    let parts = Vec::from_iter(parts.iter().map(|part| lanes_of(code, *part)));
    for (lane, address) in addresses.iter().enumerate() {
        for (place, part) in (0..).zip(&parts) {
            let offset = place * i64::from(part[lane].shape.lane.bytes);
            code.write(part[lane], address.plus(offset), Plain);
        }
    }
}

/// Both results of a lane function. If the mask wants no lane, nothing is called.
pub fn call(
    code: &mut Code,
    function: usize,
    shape: Shape,
    operands: &[Value],
    mask: Option<Value>,
) -> [Value; 2] {
    let make = |code: &mut Code| {
        let (rows, bytes) =
            (code.scratch(Row::Operand(operands.len()).offset() as u32), shape.of(Lane::I8));
        let (count, one, zero) =
            (code.word(shape.count.into()), code.uniform(bytes, 1), code.uniform(bytes, 0));
        let flags = mask.map_or(one, |mask| code.blend(mask, one, zero));
        let given = operands.iter().enumerate().map(|(number, it)| (Row::Operand(number), *it));
        for (row, value) in given.chain([(Row::Count, count), (Row::Flags, flags)]) {
            code.store(value, rows, row.offset(), Plain);
        }
        let function = code.argument(function);
        let function = code.transfer(function);
        code.call(function, rows);
        [0, 1].map(|number| code.load(shape, rows, Row::Result(number).offset(), Plain))
    };
    let Some(mask) = mask else { return make(code) };
    let (wanted, (after, results), zero) =
        (code.new_label(), code.label(&[shape; 2]), code.uniform(shape, 0));
    code.jump_if(Test::AnyLane(mask), wanted, &[]);
    code.jump(after, &[zero; 2]);
    code.aside(wanted, |code| {
        let results = make(code);
        code.jump(after, &results);
    });
    code.resume_at(after);
    [results[0], results[1]]
}

/// A vector with a lane for each of these.
pub fn vector_of<T: Copy>(
    code: &mut Code,
    lanes: &[T],
    one: &mut dyn FnMut(&mut Code, T) -> Value,
) -> Value {
    let (low, high) = match lanes {
        [only] => return one(code, *only),
        _ => lanes.split_at(lanes.len() / 2),
    };
    let (low, high) = (vector_of(code, low, one), vector_of(code, high, one));
    code.concatenate(low, high)
}

pub fn lanes_of(code: &mut Code, vector: Value) -> Values {
    match vector.shape.count {
        1 => smallvec![vector],
        _ => code.halves(vector).into_iter().flat_map(|half| lanes_of(code, half)).collect(),
    }
}
