! Each loop would take 80 GB if automatic arrays outlived their scope.
program automatic
  implicit none
  integer :: i, n, total
  n = 100000
  total = 0
  do i = 1, 200000
    total = total + ends(n)
    block
      integer :: scratch(n)
      scratch(n) = 1
      if (mod(i, 2) == 0) cycle
      total = total + scratch(n)
    end block
  end do
  print *, total, ramp(3), depth(5)
contains
  integer function ends(m)
    integer :: m, work(m)
    work(1) = 1
    work(m) = 2
    ends = work(1) + work(m)
  end function
  function ramp(m) result(r)
    integer :: m, j
    real :: r(m, 2), empty(-m)
    r = reshape([(j + size(empty), j=1, 2*m)], [m, 2])
  end function
  recursive integer function depth(m) result(r)
    integer :: m, own(m)
    own = m
    r = 0
    if (m > 0) r = depth(m - 1) + sum(own)
  end function
end program
