//! What `-O` says that it did, and what `-ffast-math` and `--threads` may change.

use super::{Scratch, flang, oracle};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output};

/// Each line that has a loop ends with part of the remark on it at `-O`, and at `-Ofast` if that differs.
const LOOPS: &str = "
subroutine s(n, a, b, c, p, q, k, v, t)
  real(8) :: a(n), b(n), c(n, n), t, w(3)
  real(8), pointer :: p(:), q(:)
  real(8), volatile :: v(n)
  integer :: k(n)
  do i = 1, n; a(i) = a(i) + t*b(i); end do                   ! : vectorised
  do i = 2, n; a(i - 1) = a(i)*2; end do                      ! : vectorised
  do i = 2, n; a(i) = a(i - 1)*2; end do                      ! an earlier one stored
  do i = 1, n; p(i) = q(i) + 1; end do                        ! if a test of its addresses passes
  do i = 1, n; t = t + a(i); end do                           ! needs --reassociate | : vectorised
  do i = 1, n; a(i) = exp(b(i)); end do                       ! needs -ffast-math | : vectorised
  do i = 1, n; a(i) = half(b(i)); end do                      ! : vectorised
  do i = 1, n; a(i) = b(k(i))*a(i)/t; end do                  ! : vectorised
  do i = 1, n; a(k(i)) = 1; end do                            ! by a fixed stride
  do i = 1, n; c(2, i) = 1; end do                            ! too far apart
  do i = 1, n; v(i) = 1; end do                               ! VOLATILE
  do i = 1, n; call other(a(i)); end do                       ! not inlined
  do i = 1, n; t = t/2 + a(i); end do                         ! carries a value
  do i = 1, n; if (a(i) > t) exit; a(i) = 0; end do           ! end early
  do i = 1, n; if (a(i) > t) cycle; a(i) = 0; end do          ! : vectorised
  do i = 1, 3; w(i) = a(i); end do                            ! unrolled
  do concurrent (i = 1:n, j = 1:n); c(i, j) = a(i); end do    ! as a nest of 2
  where (a < 0) a = w(2) - a                                  ! : vectorised
  forall (i = 1:n) b(i) = i*a(i)                              ! : vectorised
  t = maxval(abs(a - b))                                      ! : vectorised
  c = transpose(spread(a, 1, n)) + 1                          ! as a nest of 2
contains
  elemental real(8) function half(x)
    real(8), intent(in) :: x
    half = x/2
  end function
end subroutine
";

/// Each must become one nest, of so many loops.
const FUSED: [(&str, usize); 5] = [
    ("c = transpose(d)", 2),
    ("c = d*spread(a, 2, n)", 2),
    ("where (b > 0); a = 2*b; elsewhere; a = 1; end where", 1),
    ("where (a > 0); a = b; b = 0; elsewhere; a = 1; end where", 1),
    ("where (c > 0); c = c*d; elsewhere; d = c; end where", 2),
];

fn a_statement_is_one_nest() -> Outcome {
    for (statement, loops) in FUSED {
        let source = format!(
            "subroutine s(n, a, b, c, d)\nreal a(n), b(n), c(n, n), d(n, n)\n{statement}\nend"
        );
        let scratch = Scratch::with(&[("p.f90", &source)])?;
        let listing = output(scratch.run(&["-O", "--emit", "statements"]).arg("p.f90"))?;
        assert_eq!(listing.matches("fir.do_loop").count(), loops, "{statement}");
    }
    Ok(())
}

/// Every array is longer than a thread's share.
const LARGE: &str = "
real(8), allocatable :: a(:, :), b(:, :), x(:)
n = 1100 + command_argument_count()
allocate (a(n, n), b(n, n), x(n*n))
do concurrent (j = 1:n, i = 1:n)
  a(i, j) = mod(i*7 + j*13, 101)/8d0
end do
b = 1 + a*a
x = [(real(i, 8), i = 1, n*n)]
x(:n*n - 1) = x(2:)*2
do i = 1, n*n - 1
  x(i) = x(i + 1) - x(i)
end do
do j = 2, n
  do i = 1, n
    b(i, j) = b(i, j - 1)/2 + a(i, j)
  end do
end do
print *, sum(b), sum(x), maxval(abs(a - b)), count(a > 5 .and. b > 9)
end
";

const MATHS: &str = "
real(8) :: x(203), y(203), total
x = [(i/16d0 - 6, i = 1, 203)]
x(201:) = [transfer(-1_8, 1d0), 1/(x(96) + command_argument_count()), -1/(x(96) + command_argument_count())]
y = exp(-x*x) + sin(x)*cos(x) + tanh(x) + atan2(x, 2d0) + erf(x) + 9
print '(es25.16)', y
y = 0
where (x > 0) y = log(x) + log10(x) + x**1.5d0 + 9
print '(es25.16)', y, exp(x(201:)), sum(x(:200)*x(:200)), sum(x(202:)*2), sum(x(:202)*2)
total = 0
do i = 1, 200
  total = total + x(i)*x(i)*3 + 1
end do
print '(es25.16)', total, matmul(reshape(x(:200), [20, 10]), reshape(y(101:200), [10, 10]))
end
";

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: remarks_say_what_became_of_each_loop, a_statement_is_one_nest, threads_change_no_result,
        fast_math_stays_close_and_honours_nan);
}

fn remarks_say_what_became_of_each_loop() -> Outcome {
    let scratch = Scratch::with(&[("loops.f90", LOOPS)])?;
    for level in ["-O", "-Ofast"] {
        let remarks = output(&mut scratch.run(&[level, "--emit", "remarks", "loops.f90"]))?;
        for (number, line) in (1..).zip(LOOPS.lines()) {
            let Some((_, both)) = line.split_once("! ") else { continue };
            let (plain, fast) = both.split_once(" | ").unwrap_or((both, both));
            let (place, expected) =
                (format!("loops.f90:{number}:"), if level == "-O" { plain } else { fast });
            let is_it = |remark: &str| remark.contains(&place) && remark.contains(expected);
            assert!(
                remarks.lines().any(is_it),
                "{level}, line {number}: not `{expected}` in\n{remarks}"
            );
        }
    }
    let remarks = output(&mut scratch.run(&["--emit", "remarks", "loops.f90"]))?;
    assert!(remarks.contains("not optimised without -O"), "{remarks}");
    Ok(())
}

fn threads_change_no_result() -> Outcome {
    let scratch = Scratch::with(&[("large.f90", LARGE)])?;
    oracle::compare(&scratch.path().join("large.f90"))?;
    let run = |options: &[&str]| output(scratch.run(&["-O", "large.f90"]).args(options));
    assert_eq!(run(&["--threads", "3"])?, run(&[])?);
    let spreads = |count| {
        run(&["--threads", count, "--emit", "raise"]).map(|it| it.contains("fortlift_spread"))
    };
    assert_eq!((spreads("1")?, spreads("3")?), (false, true));
    Ok(())
}

fn fast_math_stays_close_and_honours_nan() -> Outcome {
    let scratch = Scratch::with(&[("maths.f90", MATHS)])?;
    output(flang().args(["-O0", "maths.f90"]).current_dir(scratch.path()))?;
    let expected = output(&mut std::process::Command::new(scratch.path().join("a.out")))?;
    let actual = output(&mut scratch.run(&["-Ofast", "maths.f90"]))?;
    assert_eq!(actual.lines().count(), expected.lines().count());
    assert_ne!(actual, expected, "no rounding changed");
    for (ours, theirs) in actual.lines().zip(expected.lines()).filter(|(a, b)| a != b) {
        let (ours, theirs): (f64, f64) = (ours.trim().parse()?, theirs.trim().parse()?);
        assert!((ours - theirs).abs() <= 1e-13 * theirs.abs().max(100.0), "{ours} for {theirs}");
    }
    Ok(())
}
