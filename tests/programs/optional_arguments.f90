program optionals
  implicit none
  integer, allocatable :: unallocated(:)
  integer, pointer :: nowhere => null()
  integer :: v(6) = [1, 2, 3, 4, 5, 6]
  call take()
  call take(1, v(::2), 'abc', 2.5, v(::3), hello)
  call take(nowhere, unallocated, packed=unallocated)
contains
  subroutine take(n, a, s, x, packed, action)
    integer, optional :: n, a(0:)
    character(*), optional :: s
    real, optional, value :: x
    integer, optional, contiguous :: packed(:)
    procedure(hello), optional :: action
    print *, present(n), present(a), present(s), present(x), present(packed), present(action)
    if (present(a)) print *, a(0), s, x, packed
    call explicit(a, s)
  end subroutine
  subroutine explicit(a, s)
    integer, optional :: a(3)
    character(*), optional :: s
    if (present(a)) a(2) = len(s)
    print *, present(a), v
  end subroutine
  subroutine hello()
  end subroutine
end program
