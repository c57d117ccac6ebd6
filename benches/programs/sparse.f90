! Conjugate gradients, with a matrix in compressed rows.
module matrices
  implicit none
  type compressed
    integer, allocatable :: first(:), column(:)
    real(8), allocatable :: value(:)
  end type
contains
  subroutine multiply(a, x, y)
    type(compressed), intent(in) :: a
    real(8), intent(in) :: x(:)
    real(8), intent(out) :: y(:)
    integer :: i, k
    do i = 1, size(y)
      y(i) = 0
      do k = a%first(i), a%first(i + 1) - 1
        y(i) = y(i) + a%value(k)*x(a%column(k))
      end do
    end do
  end subroutine
end module

program sparse
  use matrices
  implicit none
  integer, parameter :: side = 150, n = side*side, offsets(5) = [-side, -1, 0, 1, side]
  type(compressed) :: a
  real(8), allocatable :: x(:), r(:), p(:), q(:)
  real(8) :: rho, old, step
  integer :: i, j, k
  allocate (a%first(n + 1), a%column(5*n), a%value(5*n), x(n), q(n))
  k = 1
  do i = 1, n
    a%first(i) = k
    do j = 1, 5
      if (i + offsets(j) < 1 .or. i + offsets(j) > n) cycle
      a%column(k) = i + offsets(j)
      a%value(k) = merge(4d0, -1d0, j == 3)
      k = k + 1
    end do
  end do
  a%first(n + 1) = k
  do j = 1, 5
    x = 0
    r = [(real(mod(i, j + 2), 8), i = 1, n)]
    p = r
    rho = dot_product(r, r)
    do k = 1, 300
      call multiply(a, p, q)
      step = rho/dot_product(p, q)
      x = x + step*p
      r = r - step*q
      old = rho
      rho = dot_product(r, r)
      p = r + rho/old*p
    end do
    print *, rho, x(n/2)
  end do
end program
