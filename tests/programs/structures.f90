! DEC's STRUCTURE, whose types have slashes in their names.
program structures
  structure /outer/
    integer :: count = 3
    structure inner
      real :: weight
    end structure
  end structure
  record /outer/ items(2)
  items%inner%weight = [1.5, 2.5]
  print *, items, items(2).inner.weight
end program
