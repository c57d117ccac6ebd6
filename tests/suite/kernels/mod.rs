mod case;
mod corners;
mod expressions;
mod machines;
pub mod memory;
mod promises;
mod properties;
mod random;
mod reference;
mod refusals;
mod spec;
mod threads;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    properties::register(suite);
    corners::register(suite);
    expressions::register(suite);
    refusals::register(suite);
    machines::register(suite);
    promises::register(suite);
    random::register(suite);
    threads::register(suite);
}

/// The limits on vectors, in bits, that give different code on this processor.
pub fn widths() -> Vec<u32> {
    let wide = cfg_select! {
        target_arch = "x86_64" => [
            is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512dq"),
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        ],
        _ => [false; 2],
    };
    [512, 256].into_iter().zip(wide).filter(|it| it.1).map(|it| it.0).chain([128, 0]).collect()
}
