//! Puts pieces of code in order, and joins them with the shortest jumps.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_module::{FuncId, ModuleReloc, ModuleRelocTarget};

use super::encode::encode;
use super::instruction::{Condition, Instruction, Register};
use super::{Assembled, Heap};

/// A loop that starts on such a boundary spans the fewest fetches.
const LOOP_ALIGNMENT: usize = 32;

/// Pieces are laid out in this order: a distance from the usual path, then a serial number.
pub type Rank = (u8, u32);

/// Code that is entered only at its start, and may end in a jump.
struct Piece {
    rank: Rank,
    label: Option<usize>,
    is_aligned: bool,
    bytes: Range<usize>,
    patches: Range<usize>,
    jump: Option<(Option<Condition>, usize)>,
    is_far: bool,
}

enum Patch {
    Pool,
    Function(Reloc, FuncId),
}

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    pieces: Vec<Piece>,
    patches: Vec<(usize, Patch)>,
    labels: usize,
    #[cfg(feature = "internals")]
    trace: Vec<Instruction<Register>>,
}

impl Assembler {
    /// The labels below this number are the caller's.
    pub fn new(labels: usize) -> Self {
        Self { labels, ..Self::default() }
    }

    pub fn new_label(&mut self) -> usize {
        self.labels += 1;
        self.labels - 1
    }

    pub fn begin(&mut self, rank: Rank, label: Option<usize>, is_aligned: bool) {
        self.close();
        let [bytes, patches] = [self.bytes.len(), self.patches.len()].map(|start| start..start);
        self.pieces.push(Piece {
            rank,
            label,
            is_aligned,
            bytes,
            patches,
            jump: None,
            is_far: false,
        });
    }

    fn close(&mut self) {
        if let Some(last) = self.pieces.last_mut() {
            (last.bytes.end, last.patches.end) = (self.bytes.len(), self.patches.len());
        }
    }

    pub fn jump(&mut self, condition: Option<Condition>, label: usize) {
        if let Some(last) = self.pieces.last_mut() {
            last.jump = Some((condition, label));
            let rank = last.rank;
            self.begin(rank, None, false);
        }
    }

    pub fn put(&mut self, instruction: Instruction<Register>) {
        #[cfg(feature = "internals")]
        self.trace.push(instruction);
        let patch = encode(&instruction, &mut self.bytes);
        self.patches.extend(patch.map(|place| (place, Patch::Pool)));
    }

    /// `push rbp; mov rbp, rsp`, in the bytes by which unwinders know a frame.
    pub fn enter(&mut self) {
        self.bytes.extend([0x55, 0x48, 0x89, 0xe5]);
    }

    /// `vzeroupper; leave; ret`.
    pub fn leave(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc9, 0xc3]);
    }

    /// Puts a hook's address in `rax` if the host has it, and otherwise that of the C library's function.
    pub fn find(&mut self, heap: &Heap, which: usize) {
        let (hook, function) = heap.functions[which];
        if let Some(hook) = hook {
            self.address_of(hook, false);
            // `test rax, rax`, and `jne` over the next address.
            self.bytes.extend([0x48, 0x85, 0xc0, 0x75, 10]);
        }
        self.address_of(function, heap.is_position_independent);
    }

    /// `vzeroupper`, and `call rax` between `sub rsp, 32` and `add rsp, 32`, which Windows needs.
    pub fn call(&mut self) {
        self.bytes
            .extend([0xc5, 0xf8, 0x77, 0x48, 0x83, 0xec, 32, 0xff, 0xd0, 0x48, 0x83, 0xc4, 32]);
    }

    /// Into `rax`.
    fn address_of(&mut self, function: FuncId, is_in_table: bool) {
        let (opening, kind, size): (&[u8], _, _) = match is_in_table {
            true => (&[0x48, 0x8b, 0x05], Reloc::X86GOTPCRel4, 4),
            false => (&[0x48, 0xb8], Reloc::Abs8, 8),
        };
        self.bytes.extend(opening);
        self.patches.push((self.bytes.len(), Patch::Function(kind, function)));
        self.bytes.extend(&[0; 8][..size]);
    }

    pub fn finish(mut self, pool: &[u8]) -> Assembled {
        self.close();
        self.pieces.retain(|it| it.label.is_some() || it.jump.is_some() || !it.bytes.is_empty());
        self.pieces.sort_by_key(|piece| piece.rank);
        self.drop_needless_jumps();
        let (places, end) = self.measure();

        let pool_start = end.next_multiple_of(64);
        let (mut code, mut relocations) = (Vec::with_capacity(pool_start + pool.len()), Vec::new());
        for piece in &self.pieces {
            if piece.is_aligned {
                pad(&mut code, LOOP_ALIGNMENT);
            }
            let start = code.len();
            code.extend(&self.bytes[piece.bytes.clone()]);
            for (place, patch) in &self.patches[piece.patches.clone()] {
                let place = start + place - piece.bytes.start;
                match (patch, code[place..].first_chunk_mut::<4>()) {
                    (Patch::Pool, Some(field)) => {
                        *field = (i32::from_le_bytes(*field) + (pool_start - place - 4) as i32)
                            .to_le_bytes();
                    }
                    (Patch::Pool, None) => {}
                    (Patch::Function(kind, id), _) => relocations.push(ModuleReloc {
                        offset: place as u32,
                        kind: *kind,
                        name: ModuleRelocTarget::user(0, id.as_u32()),
                        addend: if *kind == Reloc::Abs8 { 0 } else { -4 },
                    }),
                }
            }
            let Some((condition, label)) = piece.jump else { continue };
            let distance = places[label] as i32 - (code.len() + piece.jump_bytes()) as i32;
            match (condition, piece.is_far) {
                (None, false) => code.push(0xeb),
                (None, true) => code.push(0xe9),
                (Some(Condition(bits)), false) => code.push(0x70 | bits),
                (Some(Condition(bits)), true) => code.extend([0x0f, 0x80 | bits]),
            }
            code.extend(&distance.to_le_bytes()[..if piece.is_far { 4 } else { 1 }]);
        }
        // `int3`.
        code.resize(pool_start, 0xcc);
        code.extend(pool);
        Assembled {
            code,
            relocations,
            #[cfg(feature = "internals")]
            trace: self.trace,
        }
    }

    /// Those to the next piece, and those that a condition only jumps over.
    fn drop_needless_jumps(&mut self) {
        let is_next = |pieces: &[Piece], label| {
            let empty =
                pieces.iter().take_while(|it| it.bytes.is_empty() && it.jump.is_none()).count();
            pieces.iter().take(empty + 1).any(|piece| piece.label == Some(label))
        };
        for place in (0..self.pieces.len()).rev() {
            let (before, after) = self.pieces.split_at_mut(place + 1);
            let Some((condition, label)) = before[place].jump else { continue };
            if is_next(after, label) {
                before[place].jump = None;
            } else if let (Some(condition), [next, rest @ ..]) = (condition, after)
                && let (None, true, Some((None, other))) =
                    (next.label, next.bytes.is_empty(), next.jump)
                && is_next(rest, label)
            {
                (before[place].jump, next.jump) = (Some((Some(condition.negated()), other)), None);
            }
        }
    }

    /// Lengthens jumps until all reach. Gives each label's place, and the code's length.
    fn measure(&mut self) -> (Vec<usize>, usize) {
        let (mut places, mut ends) = (vec![0; self.labels], vec![0; self.pieces.len()]);
        loop {
            let mut place = 0_usize;
            for (piece, end) in self.pieces.iter().zip(&mut ends) {
                place = place.next_multiple_of(if piece.is_aligned { LOOP_ALIGNMENT } else { 1 });
                piece.label.inspect(|label| places[*label] = place);
                place += piece.bytes.len() + piece.jump_bytes();
                *end = place;
            }
            let mut is_settled = true;
            for (piece, end) in self.pieces.iter_mut().zip(&ends).filter(|(it, _)| !it.is_far) {
                let reaches = |(_, label): (_, usize)| {
                    i8::try_from(places[label] as i64 - *end as i64).is_ok()
                };
                piece.is_far = !piece.jump.is_none_or(reaches);
                is_settled &= !piece.is_far;
            }
            if is_settled {
                return (places, place);
            }
        }
    }
}

impl Piece {
    fn jump_bytes(&self) -> usize {
        match self.jump {
            None => 0,
            Some((condition, _)) if self.is_far => 5 + usize::from(condition.is_some()),
            Some(_) => 2,
        }
    }
}

/// With the forms of `nop` that Intel's manual recommends.
fn pad(code: &mut Vec<u8>, alignment: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while let missing @ 1.. = code.len().next_multiple_of(alignment) - code.len() {
        code.extend(NOPS[missing.min(NOPS.len()) - 1]);
    }
}
