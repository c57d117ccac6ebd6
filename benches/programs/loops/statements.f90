! Array statements, on data in the cache.
module statements
  use timing
  implicit none
contains
  subroutine do_triad(n, a, b, c, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), s
    a = b + s*c
  end subroutine

  subroutine on_triad(it)
    type(workspace), intent(inout) :: it
    call do_triad(it%n, it%a, it%b, it%c, it%s)
  end subroutine

  subroutine do_polynomial(n, a, b, c)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n)
    a = ((b*0.3d0 + 0.2d0)*b + 0.1d0)*b + c
  end subroutine

  subroutine on_polynomial(it)
    type(workspace), intent(inout) :: it
    call do_polynomial(it%n, it%a, it%b, it%c)
  end subroutine

  subroutine do_quotient(n, a, c, d)
    integer, intent(in) :: n
    real(8) :: a(n), c(n), d(n)
    a = sqrt(c)/(d + 1)
  end subroutine

  subroutine on_quotient(it)
    type(workspace), intent(inout) :: it
    call do_quotient(it%n, it%a, it%c, it%d)
  end subroutine

  subroutine do_exponential(n, a, b, c)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n)
    a = exp(-c)*sin(b)
  end subroutine

  subroutine on_exponential(it)
    type(workspace), intent(inout) :: it
    call do_exponential(it%n, it%a, it%b, it%c)
  end subroutine

  subroutine do_single(n, x, y)
    integer, intent(in) :: n
    real :: x(n), y(n)
    y = 0.5*y + x*x
  end subroutine

  subroutine on_single(it)
    type(workspace), intent(inout) :: it
    call do_single(it%n, it%x, it%y)
  end subroutine

  subroutine do_complex(n, z, w)
    integer, intent(in) :: n
    complex(8) :: z(n), w(n)
    z = w*w + (0.5d0, 0.25d0)*z
  end subroutine

  subroutine on_complex(it)
    type(workspace), intent(inout) :: it
    call do_complex(it%n, it%z, it%w)
  end subroutine

  subroutine do_where(n, a, b, c, d)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), d(n)
    where (b > 0)
      a = c*b
    elsewhere
      a = d
    end where
  end subroutine

  subroutine on_where(it)
    type(workspace), intent(inout) :: it
    call do_where(it%n, it%a, it%b, it%c, it%d)
  end subroutine

  subroutine do_sum(n, a, b, c, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), s
    s = sum(a*b + c)
  end subroutine

  subroutine on_sum(it)
    type(workspace), intent(inout) :: it
    call do_sum(it%n, it%a, it%b, it%c, it%s)
  end subroutine

  subroutine do_largest(n, a, b, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), s
    s = maxval(abs(a - b))
  end subroutine

  subroutine on_largest(it)
    type(workspace), intent(inout) :: it
    call do_largest(it%n, it%a, it%b, it%s)
  end subroutine

  subroutine do_count(n, a, b, c, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), s
    s = count(a > c .and. b > 0)
  end subroutine

  subroutine on_count(it)
    type(workspace), intent(inout) :: it
    call do_count(it%n, it%a, it%b, it%c, it%s)
  end subroutine

  subroutine do_stencil(m, p, r)
    integer, intent(in) :: m
    real(8) :: p(m, m), r(m, m)
    r(2:m - 1, 2:m - 1) = 0.25d0*(p(:m - 2, 2:m - 1) + p(3:, 2:m - 1) + p(2:m - 1, :m - 2) + p(2:m - 1, 3:))
  end subroutine

  subroutine on_stencil(it)
    type(workspace), intent(inout) :: it
    call do_stencil(it%m, it%p, it%r)
  end subroutine

  subroutine do_shift(n, a, b)
    integer, intent(in) :: n
    real(8) :: a(n), b(n)
    a = cshift(b, 1) - b
  end subroutine

  subroutine on_shift(it)
    type(workspace), intent(inout) :: it
    call do_shift(it%n, it%a, it%b)
  end subroutine

  subroutine do_transpose(m, p, r)
    integer, intent(in) :: m
    real(8) :: p(m, m), r(m, m)
    r = transpose(p)
  end subroutine

  subroutine on_transpose(it)
    type(workspace), intent(inout) :: it
    call do_transpose(it%m, it%p, it%r)
  end subroutine

  subroutine do_rows(n, m, a, p)
    integer, intent(in) :: n, m
    real(8) :: a(n), p(m, m)
    a(:m) = sum(p, dim=2)
  end subroutine

  subroutine on_rows(it)
    type(workspace), intent(inout) :: it
    call do_rows(it%n, it%m, it%a, it%p)
  end subroutine

  subroutine do_spread(n, m, b, p, r)
    integer, intent(in) :: n, m
    real(8) :: b(n), p(m, m), r(m, m)
    r = p*spread(b(:m), 2, m)
  end subroutine

  subroutine on_spread(it)
    type(workspace), intent(inout) :: it
    call do_spread(it%n, it%m, it%b, it%p, it%r)
  end subroutine

  subroutine do_matmul(m, p, q, r)
    integer, intent(in) :: m
    real(8) :: p(m, m), q(m, m), r(m, m)
    r = matmul(p, q)
  end subroutine

  subroutine on_matmul(it)
    type(workspace), intent(inout) :: it
    call do_matmul(it%m, it%p, it%q, it%r)
  end subroutine

  subroutine do_location(n, b, s)
    integer, intent(in) :: n
    real(8) :: b(n), s
    s = maxloc(b, 1)
  end subroutine

  subroutine on_location(it)
    type(workspace), intent(inout) :: it
    call do_location(it%n, it%b, it%s)
  end subroutine
end module

use statements
call measure('triad', on_triad)
call measure('polynomial', on_polynomial)
call measure('quotient', on_quotient)
call measure('exponential', on_exponential)
call measure('single', on_single)
call measure('complex', on_complex)
call measure('where', on_where)
call measure('sum', on_sum)
call measure('largest', on_largest)
call measure('count', on_count)
call measure('stencil', on_stencil)
call measure('shift', on_shift)
call measure('transpose', on_transpose)
call measure('rows', on_rows)
call measure('spread', on_spread)
call measure('matmul', on_matmul)
call measure('location', on_location)
end
