! Loop nests, on data in the cache.
module nests
  use timing
  implicit none
contains
  subroutine do_axpy(n, a, b, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), s
    integer :: i
    do i = 1, n
      a(i) = a(i) + s*b(i)
    end do
  end subroutine

  subroutine on_axpy(it)
    type(workspace), intent(inout) :: it
    call do_axpy(it%n, it%a, it%b, it%s)
  end subroutine

  subroutine do_dot(n, a, b, s)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), s
    integer :: i
    s = 0
    do i = 1, n
      s = s + a(i)*b(i)
    end do
  end subroutine

  subroutine on_dot(it)
    type(workspace), intent(inout) :: it
    call do_dot(it%n, it%a, it%b, it%s)
  end subroutine

  subroutine do_jacobi(m, p, r, s)
    integer, intent(in) :: m
    real(8) :: p(m, m), r(m, m), s
    integer :: i, j
    s = 0
    do j = 2, m - 1
      do i = 2, m - 1
        r(i, j) = 0.25d0*(p(i - 1, j) + p(i + 1, j) + p(i, j - 1) + p(i, j + 1))
        s = max(s, abs(r(i, j) - p(i, j)))
      end do
    end do
  end subroutine

  subroutine on_jacobi(it)
    type(workspace), intent(inout) :: it
    call do_jacobi(it%m, it%p, it%r, it%s)
  end subroutine

  subroutine do_product(m, p, q, r)
    integer, intent(in) :: m
    real(8) :: p(m, m), q(m, m), r(m, m)
    integer :: i, j, l
    r = 0
    do j = 1, m
      do l = 1, m
        do i = 1, m
          r(i, j) = r(i, j) + p(i, l)*q(l, j)
        end do
      end do
    end do
  end subroutine

  subroutine on_product(it)
    type(workspace), intent(inout) :: it
    call do_product(it%m, it%p, it%q, it%r)
  end subroutine

  subroutine do_limiter(n, a, b, c, d)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), d(n)
    integer :: i
    real(8) :: t
    do i = 2, n - 1
      t = b(i + 1) - b(i - 1)
      if (t > 0) then
        a(i) = min(t, c(i))
      else
        a(i) = t*d(i)
      end if
    end do
  end subroutine

  subroutine on_limiter(it)
    type(workspace), intent(inout) :: it
    call do_limiter(it%n, it%a, it%b, it%c, it%d)
  end subroutine

  subroutine do_forces(n, m, a, b, c, d)
    integer, intent(in) :: n, m
    real(8) :: a(n), b(n), c(n), d(n)
    integer :: i, j
    real(8) :: t, u
    do j = 1, m
      t = 0
      do i = 1, 4*m
        u = (b(i) - b(j))**2 + (c(i) - c(j))**2 + 0.01d0
        t = t + d(i)*(b(i) - b(j))/(u*sqrt(u))
      end do
      a(j) = t
    end do
  end subroutine

  subroutine on_forces(it)
    type(workspace), intent(inout) :: it
    call do_forces(it%n, it%m, it%a, it%b, it%c, it%d)
  end subroutine

  subroutine do_gather(n, a, b, c, d, k)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n), d(n)
    integer :: k(n)
    integer :: i
    do i = 1, n
      a(i) = b(k(i))*c(i) + d(i)
    end do
  end subroutine

  subroutine on_gather(it)
    type(workspace), intent(inout) :: it
    call do_gather(it%n, it%a, it%b, it%c, it%d, it%k)
  end subroutine

  subroutine do_recurrence(n, a, b, c)
    integer, intent(in) :: n
    real(8) :: a(n), b(n), c(n)
    integer :: i
    do i = 2, n
      a(i) = b(i)*a(i - 1) + c(i)
    end do
  end subroutine

  subroutine on_recurrence(it)
    type(workspace), intent(inout) :: it
    call do_recurrence(it%n, it%a, it%b, it%c)
  end subroutine

  subroutine do_concurrent(n, m, b, c, p, q, r)
    integer, intent(in) :: n, m
    real(8) :: b(n), c(n), p(m, m), q(m, m), r(m, m)
    integer :: i, j
    do concurrent (i = 1:m, j = 1:m)
      r(i, j) = p(i, j)*b(i) + q(i, j)*c(j)
    end do
  end subroutine

  subroutine on_concurrent(it)
    type(workspace), intent(inout) :: it
    call do_concurrent(it%n, it%m, it%b, it%c, it%p, it%q, it%r)
  end subroutine

  subroutine do_pivot(n, b, s)
    integer, intent(in) :: n
    real(8) :: b(n), s
    integer :: i, l
    real(8) :: t
    l = 1
    t = abs(b(1))
    do i = 2, n
      if (abs(b(i)) > t) then
        l = i
        t = abs(b(i))
      end if
    end do
    s = l
  end subroutine

  subroutine on_pivot(it)
    type(workspace), intent(inout) :: it
    call do_pivot(it%n, it%b, it%s)
  end subroutine
end module

use nests
call measure('axpy', on_axpy)
call measure('dot', on_dot)
call measure('jacobi', on_jacobi)
call measure('product', on_product)
call measure('limiter', on_limiter)
call measure('forces', on_forces)
call measure('gather', on_gather)
call measure('recurrence', on_recurrence)
call measure('concurrent', on_concurrent)
call measure('pivot', on_pivot)
end
