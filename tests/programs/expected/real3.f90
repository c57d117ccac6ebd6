! Flang's own build of this needs a routine that not every libgcc has.
program brain_floats
  implicit none
  real(3) :: b = 3.3_3
  complex(3) :: z = (-5, 10), w = (1, 2)
  print *, real(b), real(-b), b > 3, cmplx(z/w, kind=4)
end program
