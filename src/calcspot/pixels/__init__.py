"""What grey values alone tell, whatever their source: air, polarity, white margins, masks and scrambled rows."""
