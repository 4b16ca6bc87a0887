"""`jaxbeam apply`: a damper from the dyno, put into a mod."""
