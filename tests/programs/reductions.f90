program reductions
  implicit none
  integer :: i, a(37, 3)
  integer(8) :: long(50)
  real(8) :: x(37), zero = 0
  real :: single(1000)
  logical :: keep(37)
  a = reshape([(mod(i*37, 101) - 50, i=1, 111)], shape(a))
  long = [(i*3_8**20, i=1, 50)]
  x = a(:, 1)/4d0
  single = 0.1
  keep = a(:, 2) > 0
  print *, sum(a), maxval(a), minval(a(::3, 2:)), product(a(:4, 1)), sum(long), iall(a), iany(a)
  print *, sum(x), maxval(x), minval(x, keep), sum(a(:, 1), keep), dot_product(x, x), sum(single)
  print *, count(keep), any(keep), all(keep), dot_product(a(:, 1), a(:, 3)), sum(a(:, 1), 1)
  print *, sum(x(2:1)), maxval(x(2:1)), maxval(a(2:1, :)), sum(a, .false.)
  print *, sum(single(:37), keep), dot_product(single, single), norm2(single), sum(single*(1, 2))
  x(5) = zero/zero
  print *, maxval(x), minval(x(5:5))
  call optional_mask(a(:, 1))
  call optional_mask(a(:, 1), keep)
contains
  subroutine optional_mask(v, mask)
    integer :: v(:)
    logical, optional :: mask(:)
    print *, sum(v, mask=mask), maxval(v)
  end subroutine
end program
