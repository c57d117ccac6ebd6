//! The workloads as loops in Rust, named after them. The benchmark compiles this file by itself, for the host's processor.

/// The start of Flang's descriptor, here of a contiguous array.
#[repr(C)]
pub struct Array<T> {
    base: *mut T,
    header: [usize; 2],
    /// A lower bound, an extent and a stride.
    dimensions: [[usize; 3]; 2],
}

impl<T> Array<T> {
    /// The benchmark's arrays live for ever, and do not overlap.
    fn elements(&self, rank: usize) -> &'static mut [T] {
        let size = self.dimensions[..rank].iter().map(|dimension| dimension[1]).product();
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.base, size) }
    }

    fn columns(&self) -> std::slice::ChunksExactMut<'static, T> {
        self.elements(2).chunks_exact_mut(self.dimensions[0][1])
    }
}

type Reals = Array<f64>;

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

fn fold_rows(a: &Reals, totals: &mut [f64], start: f64, step: impl Fn(f64, f64) -> f64) {
    totals.fill(start);
    a.columns().for_each(|column| {
        totals.iter_mut().zip(column).for_each(|(total, x)| *total = step(*total, *x))
    });
}

fn map_rows(r: &Reals, a: &Reals, totals: &[f64], map: impl Fn(f64, f64) -> f64) {
    for (r, a) in r.columns().zip(a.columns()) {
        r.iter_mut().zip(a).zip(totals).for_each(|((r, x), total)| *r = map(*x, *total));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn softmax(r: &Reals, a: &Reals, c: &Reals) {
    let totals = c.elements(1);
    fold_rows(a, totals, f64::MIN, f64::max);
    map_rows(r, a, totals, |x, top| (x - top).exp());
    fold_rows(r, totals, 0.0, |sum, x| sum + x);
    r.columns().for_each(|column| column.iter_mut().zip(&*totals).for_each(|(x, sum)| *x /= sum));
}

#[unsafe(no_mangle)]
pub extern "C" fn black_scholes(r: &Reals, a: &Reals, b: &Reals, c: &Reals) {
    let normal = |x: f64| 0.5 + 0.5 * erf(x * std::f64::consts::FRAC_1_SQRT_2);
    for (((r, a), b), c) in
        r.elements(1).iter_mut().zip(a.elements(1)).zip(b.elements(1)).zip(c.elements(1))
    {
        let (p, k, t) = (100.0 + 20.0 * *a, 100.0 + 20.0 * *b, 1.5 + *c);
        let v = 0.3 * t.sqrt();
        let d = ((p / k).ln() + 0.065 * t) / v;
        *r = p * normal(d) - k * (-0.02 * t).exp() * normal(d - v);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn row_normalisation(r: &Reals, a: &Reals, c: &Reals) {
    let totals = c.elements(1);
    fold_rows(a, totals, 0.0, |sum, x| x.mul_add(x, sum));
    totals.iter_mut().for_each(|total| *total = 1.0 / total.sqrt());
    map_rows(r, a, totals, |x, factor| x * factor);
}

#[unsafe(no_mangle)]
pub extern "C" fn k_means_step(r: &Array<i32>, a: &Reals, b: &Reals) {
    for (label, point) in r.elements(1).iter_mut().zip(a.columns()) {
        let mut least = f64::INFINITY;
        for (number, centre) in (1..).zip(b.columns()) {
            let distance = point.iter().zip(centre).map(|(x, y)| (x - *y).powi(2)).sum();
            if distance < least {
                (least, *label) = (distance, number);
            }
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn gather(r: &Reals, a: &Reals, b: &Array<i32>, s: &f64) {
    let (a, s) = (a.elements(1), *s);
    r.elements(1).iter_mut().zip(b.elements(1)).for_each(|(r, at)| *r = s * a[*at as usize - 1]);
}

#[unsafe(no_mangle)]
pub extern "C" fn matmul(r: &Reals, a: &Reals, b: &Reals) {
    for (r, b) in r.columns().zip(b.columns()) {
        r.fill(0.0);
        a.columns()
            .zip(&*b)
            .for_each(|(a, b)| r.iter_mut().zip(a).for_each(|(r, a)| *r = a.mul_add(*b, *r)));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn running_sum(r: &Reals, a: &Reals) {
    r.elements(1).iter_mut().zip(a.elements(1)).fold(0.0, |sum, (r, x)| {
        *r = sum + *x;
        *r
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn scaled_columns(r: &Reals, a: &Reals, b: &Reals) {
    for ((r, a), &mut factor) in r.columns().zip(a.columns()).zip(b.elements(1)) {
        r.iter_mut().zip(a).for_each(|(r, x)| *r = *x * factor);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn five_point_stencil(r: &Reals, a: &Reals) {
    let ([n, m], a) = (a.dimensions.map(|dimension| dimension[1]), &*a.elements(2));
    for (j, r) in r.columns().enumerate() {
        let [west, here, east] = [j + m - 1, j, j + 1].map(|j| &a[j % m * n..][..n]);
        for (((r, three), east), west) in
            r[1..].iter_mut().zip(here.windows(3)).zip(&east[1..]).zip(&west[1..])
        {
            *r = three[2] + three[0] + east + west - 4.0 * three[1];
        }
        for i in [0, n - 1] {
            r[i] = here[(i + 1) % n] + here[(i + n - 1) % n] + east[i] + west[i] - 4.0 * here[i];
        }
    }
}
