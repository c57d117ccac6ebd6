program assumed_size
  implicit none
  integer :: v(12), i
  v = [(i, i=1, 12)]
  call host(v, 2)
  call declared_empty(v, -1)
contains
  subroutine declared_empty(a, n)
    integer :: n, a(0:n)
    print *, a(n + 3), size(a)
  end subroutine
end program

subroutine host(a, n)
  integer :: n, a(n, 0:*)
  print *, a(2, 3), a(:, 1:2), lbound(a)
  call inner()
contains
  subroutine inner()
    print *, a(2, 3), a(1, :4:2), lbound(a), ubound(a, 1)
    call describe(a)
  end subroutine
  subroutine describe(x)
    integer :: x(..)
    print *, shape(x), size(x)
    select rank (x)
    rank (*); print *, 'assumed size', x(5)
    rank default; print *, 'not assumed size'
    end select
  end subroutine
end subroutine
