program halves
  implicit none
  real(2) :: h = 1.1_2, hs(2) = [0.5_2, -300.0_2]
  complex(2) :: z = (-5, 10), w = (1, 2)
  print *, h + h, h*hs(2), h/3, -h, abs(hs), h > hs(1), real(h), real(h, 8), int(hs(2))
  h = 0.123456d0
  print *, h, z/w, (100*z)/(200*w)
end program
