//! The data, and each compiler's own descriptor of it.

use fortlift::{Category, ElementType, Target, View};

/// Aligned to a cache line, so that every run sees the same alignment.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

pub struct Buffer(Vec<Line>);

pub fn size(ty: ElementType) -> usize {
    Target::host().ok().and_then(|target| ty.size(&target)).unwrap_or(0) as usize
}

impl Buffer {
    /// Reals between -1 and 1, integers from 0 to 99, or as many true values as false, in no order.
    pub fn random(ty: ElementType, count: usize, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut lines = vec![Line([0; 64]); (count * size(ty)).div_ceil(64)];
        for part in lines.iter_mut().flat_map(|line| line.0.chunks_mut(ty.kind().into())) {
            match (ty.category(), ty.kind()) {
                (Category::Integer, _) => part.copy_from_slice(&rng.u32(..100).to_ne_bytes()),
                (Category::Logical, _) => part.copy_from_slice(&rng.u32(..2).to_ne_bytes()),
                (_, 4) => part.copy_from_slice(&(2.0 * rng.f32() - 1.0).to_ne_bytes()),
                _ => part.copy_from_slice(&(2.0 * rng.f64() - 1.0).to_ne_bytes()),
            }
        }
        Self(lines)
    }

    pub fn address(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    /// The first numbers, whatever their type.
    pub fn numbers(&self, ty: ElementType, count: usize) -> Vec<f64> {
        let parts = self.0.iter().flat_map(|line| line.0.chunks(ty.kind().into())).take(count);
        let number = |part: &[u8]| match (ty.category(), part.first_chunk(), part.first_chunk()) {
            (Category::Integer | Category::Logical, Some(word), _) => {
                i32::from_ne_bytes(*word).into()
            }
            (_, _, Some(double)) => f64::from_ne_bytes(*double),
            (_, single, _) => single.map_or(f64::NAN, |single| f32::from_ne_bytes(*single).into()),
        };
        parts.map(number).collect()
    }

    /// Reads every byte, as fast as plain code can.
    pub fn read(&self) -> u8 {
        #[inline(always)]
        fn read(lines: &[Line]) -> u8 {
            let mut all = [0; 64];
            for line in lines {
                all = std::array::from_fn(|byte| all[byte] | line.0[byte]);
            }
            all.into_iter().fold(0, |a, b| a | b)
        }
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn wide(lines: &[Line]) -> u8 {
                read(lines)
            }
            // SAFETY: the processor has the feature.
            return unsafe { wide(&self.0) };
        }
        read(&self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Flang,
    Gfortran,
}

/// The words of a descriptor on a little-endian 64-bit machine. `step` is in elements.
pub fn descriptor(
    dialect: Dialect,
    base: *mut u8,
    ty: ElementType,
    shape: &[usize],
    step: usize,
) -> Vec<i64> {
    let (base, bytes, rank) =
        (base.expose_provenance() as i64, size(ty) as i64, shape.len() as i64);
    let (flang_code, gfortran_code): (i64, i64) = match (ty.category(), ty.kind()) {
        (Category::Integer, _) => (9, 1),
        (Category::Logical, _) => (14, 2),
        (Category::Complex, _) => (35, 4),
        (_, kind) => (if kind == 4 { 27 } else { 28 }, 3),
    };
    let mut words = match dialect {
        Dialect::Flang => vec![base, bytes, 20240719 | rank << 32 | flang_code << 40],
        Dialect::Gfortran => vec![base, 0, bytes, rank << 32 | gfortran_code << 40, bytes],
    };
    let mut stride = step as i64;
    for extent in shape.iter().map(|extent| *extent as i64) {
        if dialect == Dialect::Flang {
            words.extend([1, extent, stride * bytes]);
        } else {
            words.extend([stride, 1, extent]);
            words[1] -= stride;
        }
        stride *= extent;
    }
    words
}

/// A dummy argument: an address if it is a scalar, else a descriptor.
pub fn dummy(
    f: &mut fortlift::Emitter,
    given: fortlift::CValue,
    ty: ElementType,
    rank: usize,
) -> fortlift::Result<View> {
    match rank {
        0 => f.embox_scalar(given.scalar()?, ty),
        _ => f.load(&fortlift::Descriptor::new(given.scalar()?, ty, rank)),
    }
}
