! Unnamed fields of a DEC structure take their room.
program padding_fields
  structure /header/
    integer(4) :: %fill
    integer(4) :: tag = 3
    character(5) :: %fill, %fill(2)
    integer(8) :: length
  end structure
  record /header/ one, many(2)
  one.length = 12
  many = one
  many(2).tag = 7
  print *, many.tag, many.length, loc(one.tag) - loc(one), loc(one.length) - loc(one), storage_size(one)
end
