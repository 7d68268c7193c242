"""What grey values alone tell, whatever their source: polarity, white margins, masks and scrambled rows."""
