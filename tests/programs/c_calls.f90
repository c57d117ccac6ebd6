module c_library
  use iso_c_binding
  implicit none
  type, bind(c) :: quotient
    integer(c_int) :: whole, rest
  end type
  type, bind(c) :: mixed
    real(c_double) :: x(3)
    character(c_char) :: c
  end type
  interface
    type(quotient) function div(a, b) bind(c)
      import
      integer(c_int), value :: a, b
    end function
    integer(c_size_t) function strlen(s) bind(c)
      import
      character(c_char) :: s(*)
    end function
    integer(c_int) function upper(c) bind(c, name='toupper')
      import
      integer(c_int), value :: c
    end function
    type(c_ptr) function calloc(count, size) bind(c)
      import
      integer(c_size_t), value :: count, size
    end function
    subroutine qsort(base, count, size, compare) bind(c)
      import
      type(c_ptr), value :: base
      integer(c_size_t), value :: count, size
      type(c_funptr), value :: compare
    end subroutine
  end interface
contains
  integer(c_int) function descending(a, b) bind(c)
    integer(c_int) :: a, b
    descending = b - a
  end function
  type(mixed) function doubled(m, c) bind(c)
    type(mixed), value :: m
    character(c_char), value :: c
    doubled = mixed(2*m%x, c)
  end function
  character(c_char) function first(s) bind(c)
    character(*) :: s
    first = s(1:1)
  end function
end module

program c_calls
  use c_library
  integer(c_int), pointer :: v(:)
  procedure(descending), pointer :: compare
  type(c_ptr) :: memory
  memory = calloc(4_c_size_t, 4_c_size_t)
  call c_f_pointer(memory, v, [4])
  v(2:) = [5, -1, 9]
  call qsort(c_loc(v), 4_c_size_t, c_sizeof(v(1)), c_funloc(descending))
  call c_f_procpointer(c_funloc(descending), compare)
  print *, v, div(17, 5), strlen('four'//c_null_char), upper(97), c_associated(memory, c_loc(v))
  print *, compare(1, 3), doubled(mixed([1, 2, 3], 'a'), 'b'), first('xyz')
end program
