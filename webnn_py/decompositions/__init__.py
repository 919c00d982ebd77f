"""Operations that WebNN lacks, written with those that it has."""
