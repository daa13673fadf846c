package queue

const PatientBytes = patientBytes
