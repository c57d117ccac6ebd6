! Little but calls.
program fibonacci
  implicit none
  print '(i0)', term(39)
contains
  recursive integer function term(n) result(value)
    integer, intent(in) :: n
    value = n
    if (n > 1) value = term(n - 1) + term(n - 2)
  end function
end program
