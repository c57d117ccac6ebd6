! Whole-array assignment: overlap, reallocation, and bits that arithmetic would change.
program assignment
  implicit none
  integer :: i, a(40), m(4, 5)
  integer(1) :: bytes(33)
  integer, allocatable :: v(:), w(:, :)
  integer, pointer :: p(:), q(:)
  logical :: flags(9), copied(9)
  complex :: c(5), d(5)
  complex(10) :: wide(2), wider(2)
  real(10) :: e(3), f(3)
  real :: signalling(4), kept(4)
  a = [(i, i=1, 40)]
  allocate (p(40), source=a)
  q => p(:39)
  call assign(p(2:), q)
  call assign(q, p(40:2:-1))
  p = p(7)
  a(::3) = 0
  print '(*(i3))', a, p
  m = reshape(a, shape(m))
  allocate (v(-2:2), w(0:3, 0:4))
  v = m(2, :)
  w = m
  print *, lbound(v), v, lbound(w), w(3, 4)
  v = m(:, 2)
  w = transpose(m)
  print *, lbound(v), v, shape(w), w(5, 4)
  v = 7
  v = v(2:1)
  print *, size(v), allocated(v)
  deallocate (v)
  v = a(5:6)
  bytes = 3_1
  flags = transfer(a(:9), flags)
  copied = flags
  signalling = transfer([(2139095040 + i, i=1, 4)], signalling)
  kept = signalling
  print *, v, sum(bytes), transfer(copied, a), transfer(kept, a)
  c = [(cmplx(i, -i), i=1, 5)]
  d = c
  d(2:4)%im = 9
  e = [0.1_10, 0.2_10, 0.3_10]
  f = e
  wide = (1.5_10, 2.5_10)
  wider = wide
  print *, d, f, wider
contains
  subroutine assign(to, from)
    integer, target :: to(:), from(:)
    to = from
    print '(*(i3))', to
  end subroutine
end program
