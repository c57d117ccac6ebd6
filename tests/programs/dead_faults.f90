! Faults that are visible while compiling, in code that never runs, and FORTRAN 77's a(1) for a(*).
program dead
  implicit none
  integer :: v(4) = [1, 2, 3, 4], n
  n = 0
  call old_style(v)
  if (n > 0) then
    associate (step => 0, far => 9)
      print *, v(1:4:step), v(far), v(2:far), n/step
    end associate
  end if
contains
  subroutine old_style(a)
    integer :: a(1)
    associate (third => 3)
      print *, a(third), a(2:third)
    end associate
  end subroutine
end program
