! What the optimiser must not get wrong, where random programs seldom go.
module shared
  implicit none
  type node
    integer :: n
    real(8), allocatable :: v(:)
    real(8), pointer :: p(:) => null()
  end type
  real(8) :: table(40), scale
  integer :: calls = 0
contains
  ! It reads the array that its result is assigned to.
  elemental real(8) function peek(i)
    integer, intent(in) :: i
    peek = table(41 - i)
  end function

  subroutine through_pointer(x)
    real(8), target :: x
    real(8), pointer :: p
    p => x
    p = p + 1
  end subroutine

  subroutine targets(n, a, b)
    integer :: n, i
    real(8), target :: a(:), b(:)
    do i = 1, n
      a(i) = b(i)*2 + 1
    end do
  end subroutine

  subroutine maybe(n, a, extra, count)
    integer :: n, i
    real(8) :: a(n)
    real(8), optional :: extra(n)
    integer, optional :: count
    do i = 1, n
      a(i) = a(i)/2
      if (present(extra)) a(i) = a(i) + extra(i)
      if (present(count)) count = count + 1
    end do
  end subroutine

  ! `count` may be a constant, so long as it is not changed.
  subroutine rarely(n, a, count)
    integer :: n, i, count
    real(8) :: a(n)
    do i = 1, n
      if (a(i) > 1d9) count = count + 1
    end do
  end subroutine

  subroutine hosting(x)
    real(8) :: x, own
    own = x
    call change()
    x = own
  contains
    subroutine change()
      own = own*2
      x = x + 1
    end subroutine
  end subroutine

  function pair(x) result(both)
    real(8), intent(in) :: x
    real(8) :: both(2)
    both = [x, x*x]
  end function
end module

program corners
  use shared
  implicit none
  real(8), target :: t(100)
  real(8) :: a(40), e1(40), e2(40), c1, c2(40), x, most, m(3, 3), nan, zeros(40)
  real(8), allocatable :: grown(:), none(:)
  type(node), target :: first, second
  equivalence (e1(2), e2(1))
  common /block/ c1, c2
  integer :: i, n, k(40), at
  integer(8) :: address
  real(8) :: pointee(40)
  pointer (address, pointee)

  n = 40 + command_argument_count()
  table = [(i, i = 1, n)]
  table = peek([(i, i = 1, n)]) + 1
  print *, table(1), table(n)

  x = 1
  do i = 1, n
    call through_pointer(x)
    a(i) = x
  end do
  print *, x, sum(a)

  t = [(i, i = 1, 100)]
  call targets(n, t(2:), t)
  call targets(n, t, t(3:))
  call targets(n, t(80:1:-2), t)
  print *, sum(t)

  call maybe(n, a)
  at = 0
  call maybe(n, a, table, at)
  call rarely(n, a, 7)
  print *, sum(a), at

  e1 = 1
  call inner()
  c2 = 1
  c1 = 2
  do i = 1, n
    c2(i) = c2(i) + c1
    c1 = c1 + 1
  end do
  print *, sum(e2(:n - 1)), sum(c2), c1
  do i = 1, n
    c2(1) = i
    call clear(c1)
    x = x + c2(1)
  end do
  print *, x

  a = 1
  address = loc(a(2))
  do i = 1, n - 1
    pointee(i) = a(i) + 1
  end do
  print *, a(n)

  first%v = a
  second%p => first%v(2:)
  do i = 1, n - 1
    second%p(i) = first%v(i)*2
  end do
  call move_alloc(first%v, second%v)
  second%v(1) = second%p(n - 1)
  print *, second%v(1)

  ! The variable gets other memory, and other bounds, only if its shape differs.
  allocate (grown(-2:n - 3))
  grown = a*2
  print *, lbound(grown), grown(n - 3)
  grown = [grown, 1d0]*2
  none = a(2:1)*2
  print *, lbound(grown), size(grown), size(none), maxval(none*2), minval(none*2), sum(none*2)

  ! Which zero, and which NaN, an extremum keeps depends on the order.
  nan = transfer(-1_8, nan)
  zeros = 0
  zeros(3:n:2) = -zeros(3:n:2)
  zeros(1) = -1
  most = -5
  do i = 1, n
    most = max(most, zeros(i))
  end do
  print *, most, maxval(-zeros(2:)), maxval(zeros*1), minval(zeros(2:)*nan), maxloc(zeros)
  a(n - 5) = nan
  a(n - 4:) = 3
  most = 0
  do i = 1, n
    most = max(most, a(i))
  end do
  print *, most, maxval(a*1)

  m = reshape([(1d0/i, i = 1, 9)], [3, 3])
  m = matmul(m, transpose(m))
  m(:, 1) = matmul(m, m(:, 2)) + matmul(m(:, 3), m)
  m(1, :2) = pair(m(2, 1)) + pair(m(1, 1))
  print *, m, cshift(m, -1, 2), eoshift(m, 1, 9d0, 1), eoshift(m(:, 1), -5)

  print *, sum(m, 1), sum(m*m, dim=2), sum(reshape(t(:n + 20)/7, [3, 5, 4]), 2)
  print *, sum(reshape([(1d0/i, i = 1, 20*n)], [20, n]), 2)

  do i = 1, n
    select case (i - 9)
    case (-8); k(i) = 1
    case (-3:-1); k(i) = 2
    case (0); k(i) = 3
    case (2, 4, 6); k(i) = 4
    case (7:20); k(i) = 5
    case (30); k(i) = 6
    case default; k(i) = 0
    end select
  end do
  print '(40i1)', k
  print *, quotients([(merge(huge(i) - i, i - 1 - huge(i) - 1, i > n/2), i = 1, n), (i - n/2, i = 1, n)])
  print *, findloc(k, 5), findloc(k, 4, dim=1, back=.true.), minloc(k, mask=k > 0), count(spread(k > 3, 1, 2), 2)
contains
  function quotients(k) result(sums)
    integer :: k(:), sums(4)
    sums = [iparity(k/7), iparity(k/(-8)), sum(mod(k, 641)), sum(k/2147483647 + mod(k, -3))]
  end function

  subroutine inner()
    integer :: j
    do j = 1, n - 1
      e2(j) = e1(j) + 1
    end do
    do j = 1, 9
      call hosting(x)
    end do
  end subroutine
end program

! It is given a COMMON block's first variable.
subroutine clear(block)
  real(8) :: block(2)
  block = 0
end subroutine
