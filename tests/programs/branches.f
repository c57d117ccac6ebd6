C     Fixed form, with the branches of FORTRAN 77.
      PROGRAM BRANCH
      INTEGER I, LABEL
      DO 50 I = 0, 4
         GO TO (10, 20, 30), I
         PRINT *, 'FELL THROUGH', I
         GO TO 50
   10    PRINT *, 'ONE'
   20    PRINT *, 'TWO'
   30    IF (I - 2) 40, 45, 50
   40    PRINT *, 'NEGATIVE'
   45    PRINT *, 'NOT
     &POSITIVE'
   50 CONTINUE
      ASSIGN 70 TO LABEL
      GO TO LABEL
   60 PRINT *, 'BACKWARDS'
      CALL PICK(2, *80, *90)
   70 GO TO 60
   80 PRINT *, 'FIRST RETURN'
   90 PRINT *, 'SECOND RETURN'
      END
      SUBROUTINE PICK(N, *, *)
      RETURN N
      END
