program cases
  implicit none
  integer :: i
  character(5) :: words(3) = ['apple', 'melon', 'zebra']
  do i = -3, 12, 3
    select case (i)
    case (:-1); print *, 'negative'
    case (0); print *, 'zero'
    case (1:4, 9); print *, 'small or nine'
    case (10:); print *, 'large'
    case default; print *, 'other'
    end select
    select case (int(i, 16)*2_16**70)
    case (0_16); print *, 'wide zero'
    case (1_16:); print *, 'wide positive'
    end select
  end do
  do i = 1, 3
    select case (words(i))
    case ('a':'f'); print *, 'early'
    case ('melon'); print *, 'melon'
    case default; print *, 'late'
    end select
    select case (i == 2)
    case (.true.); print *, 'second'
    end select
  end do
end program
