program stopping
  print *, 'written before the stop'
  error stop 42
end program
